"""Fails the attempts that a dead worker or a finished job left, and archives such a job's."""

from collections.abc import Callable
from itertools import islice

from gcs.memory.ledger import Usage
from gcs.protos import common_pb2
from gcs.protos.tasks_pb2 import TaskEvents
from gcs.protos.workers_pb2 import WorkerTableData
from gcs.tables.jobs import Jobs
from gcs.tables.ports import Environment
from gcs.tables.tasks.buffer import TaskEventBuffer, job_of_attempt
from gcs.tables.workers import Workers, describe_exit

_BATCH_SECONDS = 0.25
_LAST_REPORT_DELAY_MS = 1200  # Workers report once a second.
_ARCHIVED_PER_STEP = 200


class _Delayed:
    """Gives last events time to arrive, then hands over the ids that are due, in batches."""

    def __init__(
        self, env: Environment, delay_ms: int, act: Callable[[dict[bytes, int]], None]
    ) -> None:
        self._clock = env.clock
        self._delay = delay_ms / 1000
        self._act = act
        self.pending: dict[bytes, tuple[float, int]] = {}

    def add(self, key: bytes) -> None:
        if not self.pending:
            self._clock.call_later(self._delay, self._run)
        self.pending.setdefault(key, (self._clock.monotonic() + self._delay, self._clock.now_ms()))

    def _run(self) -> None:
        now = self._clock.monotonic() + 0.002
        due = {key: ended_ms for key, (when, ended_ms) in self.pending.items() if when <= now}
        self.pending = {key: entry for key, entry in self.pending.items() if key not in due}
        if self.pending:
            first, _ = next(iter(self.pending.values()))
            self._clock.call_later(max(_BATCH_SECONDS, first - now), self._run)
        self._act(due)


class TaskEndings:
    def __init__(
        self, env: Environment, buffer: TaskEventBuffer, jobs: Jobs, workers: Workers
    ) -> None:
        self._env = env
        self._buffer = buffer
        self._jobs = jobs
        self._workers = workers
        self._dead_workers = _Delayed(
            env, env.ray.gcs_mark_task_failed_on_worker_dead_delay_ms, self._fail_on_workers
        )
        self._finished_jobs = _Delayed(
            env, env.ray.gcs_mark_task_failed_on_job_done_delay_ms, self._fail_in_jobs
        )
        workers.on_end.append(lambda data: self._dead_workers.add(data.worker_address.worker_id))
        self._archivable_jobs = _Delayed(env, _LAST_REPORT_DELAY_MS, self._archive_defined)
        self._unarchived: dict[bytes, None] = {}
        jobs.on_finish += (self._finished_jobs.add, self._archivable_jobs.add)
        buffer.is_finished_job = jobs.is_finished
        env.ledger.open("task_endings", self._usage)
        env.ledger.keep_compact(self._unarchived)

    def sweep(self) -> None:
        """Events can arrive after the delay has run out."""
        buffer = self._buffer
        for worker_id in filter(self._workers.is_dead, set(buffer.worker_of.values())):
            self._dead_workers.add(worker_id)
        job_ids = {
            job_of_attempt(key) for stage in (buffer.running, buffer.waiting) for key in stage
        }
        for job_id in filter(self._jobs.is_retired, job_ids):
            self._finished_jobs.add(job_id)
        job_ids = {
            job_of_attempt(key) for stage in (buffer.failed, buffer.finished) for key in stage
        }
        for job_id in filter(self._jobs.is_finished, job_ids):
            self._archivable_jobs.add(job_id)

    def _fail_on_workers(self, ended: dict[bytes, int]) -> None:
        parts: dict[bytes, bytes] = {}
        for key, worker_id in [item for item in self._buffer.worker_of.items() if item[1] in ended]:
            if worker_id not in parts:
                worker = self._workers.load(worker_id) or WorkerTableData()
                text = f"Worker running the task ({worker_id.hex()}) died. {describe_exit(worker)}"
                parts[worker_id] = _failure(worker.end_time_ms or ended[worker_id], text)
            self._buffer.mark_failed(key, parts[worker_id])

    def _fail_in_jobs(self, ended: dict[bytes, int]) -> None:
        for stage in (self._buffer.running, self._buffer.waiting):
            for key in [key for key in stage if job_of_attempt(key) in ended]:
                job_id = job_of_attempt(key)
                outlives_job = job_id in self._jobs.live and (
                    TaskEvents.FromString(
                        self._buffer.unpack(key, stage[key])
                    ).task_info.is_detached_actor
                )
                if not outlives_job:
                    text = f"Job finishes ({job_id.hex()}) before this task did: its driver exited."
                    self._buffer.mark_failed(key, _failure(ended[job_id], text))

    def _archive_defined(self, ended: dict[bytes, int]) -> None:
        """An undefined attempt waits for its owner's part for as long as unfinished ones do."""
        buffer, was_idle = self._buffer, not self._unarchived
        for stage in (buffer.failed, buffer.finished):
            for key in [key for key in stage if job_of_attempt(key) in ended]:
                job_id = job_of_attempt(key)
                if key not in buffer.undefined or (
                    job_id not in self._finished_jobs.pending and job_id not in self._jobs.live
                ):
                    self._unarchived[key] = None
        if was_idle:
            self._archive_some()

    def _archive_some(self) -> None:
        for key in list(islice(self._unarchived, _ARCHIVED_PER_STEP)):
            del self._unarchived[key]
            self._buffer.move_to_archive(key)
            self._env.store.commit_if_large()
        if self._unarchived:
            self._env.clock.call_later(0.001, self._archive_some)

    def _usage(self) -> Usage:
        delays = (self._dead_workers, self._finished_jobs, self._archivable_jobs)
        count = sum(len(each.pending) for each in delays)
        return Usage(count, 250 * count + 50 * len(self._unarchived))


def _failure(time_ms: int, text: str) -> bytes:
    part = TaskEvents()
    part.state_updates.state_ts_ns[common_pb2.FAILED] = min(time_ms * 1_000_000, 2**63 - 1)
    part.state_updates.error_info.error_type = common_pb2.WORKER_DIED
    part.state_updates.error_info.error_message = text[:4000]
    return part.SerializeToString()

"""Fails the attempts that a dead worker or a finished job left, and archives such a job's."""

from collections.abc import Callable, Container, Iterable, Iterator

from gcs.base.ledger import Usage
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.tasks import guesses
from gcs.cluster.tasks.buffer import Rows, TaskEventBuffer, job_of_attempt
from gcs.cluster.tasks.owners import OwnerLookup
from gcs.cluster.tasks.packing import Pack
from gcs.cluster.workers.record import describe_exit
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos.tasks_pb2 import TaskEvents
from gcs.protos.workers_pb2 import WorkerTableData

_BATCH_SECONDS = 0.25
_LAST_REPORT_DELAY_MS = 1200  # Workers report once a second.
_PAGE_KEYS = 1000


class _DelayedBatch:
    """Gives last events time to arrive, then hands over the ids that are due, in batches."""

    def __init__(
        self, env: Environment, delay_ms: int, act: Callable[[dict[bytes, int]], Steps]
    ) -> None:
        self._clock = env.clock
        self._resumable = env.resumable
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
        self._resumable.run(self._act(due))


class TaskEndings:
    def __init__(
        self,
        env: Environment,
        buffer: TaskEventBuffer,
        jobs: Jobs,
        workers: Workers,
    ) -> None:
        self._env = env
        self._buffer = buffer
        self._jobs = jobs
        self._workers = workers
        self._dead_workers = _DelayedBatch(
            env, env.ray.gcs_mark_task_failed_on_worker_dead_delay_ms, self._fail_on_workers
        )
        self._finished_jobs = _DelayedBatch(
            env, env.ray.gcs_mark_task_failed_on_job_done_delay_ms, self._fail_in_jobs
        )
        self._archivable_jobs = _DelayedBatch(env, _LAST_REPORT_DELAY_MS, self._archive_defined)
        env.ledger.open("task_endings", self._usage)

    def worker_ended(self, worker_id: bytes) -> None:
        self._dead_workers.add(worker_id)

    def job_finished(self, job_id: bytes) -> None:
        self._finished_jobs.add(job_id)
        self._archivable_jobs.add(job_id)

    def sweep(self) -> Steps:
        """Events can arrive after the delay has run out."""
        buffer = self._buffer
        for worker_id in set(buffer.worker_of.values()):
            if self._workers.is_dead(worker_id):
                self._dead_workers.add(worker_id)
            yield
        for stages, has_ended, delayed in (
            ((buffer.running, buffer.waiting), self._jobs.is_retired, self._finished_jobs),
            ((buffer.failed, buffer.finished), self._jobs.is_finished, self._archivable_jobs),
        ):
            seen: set[bytes] = set()
            for page in _pages(stages):
                for job_id in set(map(job_of_attempt, page)) - seen:
                    seen.add(job_id)
                    if has_ended(job_id):
                        delayed.add(job_id)
                yield

    def _fail_on_workers(self, ended: dict[bytes, int]) -> Steps:
        parts: dict[bytes, bytes] = {}
        worker_of = self._buffer.worker_of
        for key in [key for key, worker_id in worker_of.items() if worker_id in ended]:
            if (worker_id := worker_of.get(key, b"")) not in ended:
                continue
            if worker_id not in parts:
                worker = self._workers.row(worker_id) or WorkerTableData()
                time_ms = worker.end_time_ms or ended[worker_id]
                parts[worker_id] = guesses.worker_died(time_ms, worker_id, describe_exit(worker))
            self._buffer.mark_failed(key, parts[worker_id])
            yield

    def _fail_in_jobs(self, ended: dict[bytes, int]) -> Steps:
        buffer = self._buffer
        owners = OwnerLookup(self._env.store, buffer, self._workers)
        for key in _attempts_of(ended, (buffer.running, buffer.waiting)):
            if key and (held := buffer.running.get(key) or buffer.waiting.get(key)):
                job_id = job_of_attempt(key)
                if job_id not in self._jobs.live or not self._outlives_job(key, held, owners):
                    buffer.mark_failed(key, guesses.job_finished(ended[job_id], job_id))
            yield

    def _outlives_job(self, key: bytes, held: bytes | Pack, owners: OwnerLookup) -> bool:
        attempt = TaskEvents.FromString(self._buffer.unpack(key, held))
        return attempt.task_info.is_detached_actor or owners.owner_of(attempt) in self._workers.live

    def _archive_defined(self, ended: dict[bytes, int]) -> Steps:
        """An undefined attempt waits for its owner's part for as long as unfinished ones do."""
        buffer = self._buffer
        for key in _attempts_of(ended, (buffer.failed, buffer.finished)):
            job_id = job_of_attempt(key)
            if key not in buffer.undefined or (
                job_id not in self._finished_jobs.pending and job_id not in self._jobs.live
            ):
                buffer.move_to_archive(key)
            yield

    def _usage(self) -> Usage:
        delays = (self._dead_workers, self._finished_jobs, self._archivable_jobs)
        count = sum(len(each.pending) for each in delays)
        return Usage(count, 250 * count)


def _pages(stages: Iterable[Rows]) -> Iterator[list[bytes]]:
    keys = [key for stage in stages for key in stage]
    return (keys[start : start + _PAGE_KEYS] for start in range(0, len(keys), _PAGE_KEYS))


def _attempts_of(job_ids: Container[bytes], stages: Iterable[Rows]) -> Iterator[bytes]:
    """With an empty key after each page, so that a search that finds nothing can pause too."""
    for page in _pages(stages):
        yield from [key for key in page if job_of_attempt(key) in job_ids]
        yield b""

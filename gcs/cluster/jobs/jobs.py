"""Jobs. One stays live after it finishes for as long as it has an actor, which may need its
functions and its configuration to restart."""

from gcs.base import ids
from gcs.base.holdings import LIVE_JOB
from gcs.base.ledger import Usage
from gcs.cluster import rows
from gcs.cluster.jobs.functions import delete_functions, jobs_with_functions
from gcs.cluster.jobs.record import PRIORITY_KEY, Job
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.cluster.limits import require_room
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.rows import RowLoader
from gcs.ports.environment import Environment
from gcs.ports.keys import JOB_COUNTER_KEY
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.ports.transitions import Move
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.pubsub_pb2 import GCS_JOB_CHANNEL

_JOB_BYTES = 600
_SECONDS_UNTIL_DRIVER_LISTENS = 3.0


class Jobs:
    def __init__(
        self,
        env: Environment,
        publishers: Publishers,
        kv: KeyValues,
        runtime_envs: RuntimeEnvs,
    ) -> None:
        self._env = env
        self._publishers = publishers
        self._kv = kv
        self._runtime_envs = runtime_envs
        self.live: dict[bytes, Job] = {}
        self._actor_counts: dict[bytes, int] = {}
        self._last_number = 0
        self._has_lost_counter = False
        env.ledger.open("jobs", lambda: Usage(len(self.live), len(self.live) * _JOB_BYTES))

    def load(self, loader: RowLoader) -> None:
        loader.read(Table.JOBS, JobTableData, self._load_row)
        store = self._env.store
        counter = store.get(Table.META, JOB_COUNTER_KEY) or b"0"
        self._has_lost_counter = not counter.isdigit()
        if self._has_lost_counter:
            loader.note_bad(Table.META, JOB_COUNTER_KEY, "it is not a number")
            job_ids = (key for key in store.keys(Table.JOBS) if len(key) == ids.JOB)
            self._last_number = max((int.from_bytes(key, "little") for key in job_ids), default=0)
        else:
            self._last_number = int(counter)

    def resume(self) -> None:
        if self._has_lost_counter:
            self.next_number()
        for job_id in self._actor_counts:
            self._revive_if_retired(job_id)

    def next_number(self) -> int:
        self._last_number += 1
        self._env.store.put(Table.META, JOB_COUNTER_KEY, b"%d" % self._last_number)
        return self._last_number

    def is_live(self, job_id: bytes) -> bool:
        return job_id in self.live

    def is_finished(self, job_id: bytes) -> bool:
        if job := self.live.get(job_id):
            return job.finished
        return self._env.store.size(Table.JOBS, job_id) is not None

    def is_retired(self, job_id: bytes) -> bool:
        return job_id not in self.live and self.is_finished(job_id)

    def is_gone(self, job_id: bytes) -> bool:
        """As `is_retired`, but also once its history has expired."""
        was_given_out = 0 < int.from_bytes(job_id, "little") <= self._last_number
        return job_id not in self.live and (was_given_out or self.is_finished(job_id))

    def add(self, data: JobTableData) -> None:
        data.is_dead = False
        job = Job(data)
        if job.id in self.live or self.is_finished(job.id):
            return  # A repeat.
        require_room(self._env, self.live, job.id, "jobs")
        job.started_ms = data.start_time = data.timestamp = self._env.clock.now_ms()
        self._keep(job)
        row = data.SerializeToString()
        self._env.store.put(Table.JOBS, job.id, row)
        self._publishers.publish(GCS_JOB_CHANNEL, job.id, row)
        if self._env.observe:
            self._env.observe(data, Move.FIRST)
        self._env.audit.note("job", f"Job {job.id.hex()} started: {data.entrypoint[:200]!r}")
        if job.bad_priority is not None:
            self._env.clock.call_later(_SECONDS_UNTIL_DRIVER_LISTENS, lambda: self._warn(job))

    def priority_of(self, job_id: bytes) -> float:
        """For a new placement group. A bad one is warned of now, when its driver surely listens."""
        if (job := self.live.get(job_id)) is None:
            return 0.0
        self._warn(job)
        job.bad_priority = None
        return job.priority

    def finish(self, job_id: bytes) -> bool:
        """False for a repeat."""
        job = self.live.get(job_id)
        if job is None or job.finished:
            return False
        job.finished = True
        data = JobTableData.FromString(self._env.store.get(Table.JOBS, job_id) or b"")
        data.is_dead = True
        job.finished_ms = data.end_time = data.timestamp = self._env.clock.now_ms()
        row = data.SerializeToString()
        self._publishers.publish(GCS_JOB_CHANNEL, job_id, row)
        if self._env.observe:
            self._env.observe(data, Move.ORDINARY)
        self._runtime_envs.release(job.uris)
        self._env.counters["jobs_finished"] += 1
        self._env.audit.note("job", f"Job {job_id.hex()} ended.")
        if job_id in self._actor_counts:
            self._env.store.put(Table.JOBS, job_id, row)
        else:
            self._retire(job_id, row)
        return True

    def actors_loaded(self, job_id: bytes, count: int) -> None:
        self._actor_counts[job_id] = count

    def actor_added(self, job_id: bytes) -> None:
        self._actor_counts[job_id] = self._actor_counts.get(job_id, 0) + 1
        if self._actor_counts[job_id] == 1:
            self._revive_if_retired(job_id)

    def actor_removed(self, job_id: bytes) -> None:
        self._actor_counts[job_id] -= 1
        if not self._actor_counts[job_id]:
            del self._actor_counts[job_id]
            self._retire_if_done(job_id)

    def sweep(self) -> Steps:
        for job_id in list(self.live):
            self._retire_if_done(job_id)
            yield
        for job_id in jobs_with_functions(self._kv):
            if self.is_retired(job_id):  # It exported them as it ended, or we crashed meanwhile.
                yield from delete_functions(self._kv, job_id)
            yield

    def _warn(self, job: Job) -> None:
        if job.bad_priority is not None and not job.finished:
            self._publishers.warn_drivers(
                "invalid_job_priority",
                f"The job's metadata sets {PRIORITY_KEY} to {job.bad_priority!r}, which is not a "
                "number. Its placement groups have priority 0.",
                job.id,
            )

    def _load_row(self, key: bytes, data: JobTableData) -> None:
        rows.require_key(key, data.job_id)
        self._keep(Job(data))

    def _keep(self, job: Job) -> None:
        self.live[job.id] = job
        self._env.holdings.charge(job.id, LIVE_JOB, 1, _JOB_BYTES)
        self._env.holdings.set_namespace(job.id, job.namespace)
        self._runtime_envs.hold(job.uris)

    def _revive_if_retired(self, job_id: bytes) -> None:
        if not self.is_retired(job_id):
            return
        row = self._env.store.get(Table.JOBS, job_id) or b""
        try:
            self._load_row(job_id, JobTableData.FromString(row))
        except rows.BAD_ROW_ERRORS as error:
            rows.quarantine(self._env, Table.JOBS, job_id, str(error))
        else:
            self._env.store.put(Table.JOBS, job_id, row)

    def _retire_if_done(self, job_id: bytes) -> None:
        job = self.live.get(job_id)
        if job and job.finished and job_id not in self._actor_counts:
            self._retire(job_id, self._env.store.get(Table.JOBS, job_id) or b"")

    def _retire(self, job_id: bytes, row: bytes) -> None:
        del self.live[job_id]
        self._env.holdings.charge(job_id, LIVE_JOB, -1, -_JOB_BYTES)
        self._env.store.put(Table.JOBS, job_id, row, ended_ms=self._env.clock.now_ms())
        self._env.resumable.run(delete_functions(self._kv, job_id))

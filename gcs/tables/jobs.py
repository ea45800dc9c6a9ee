"""Jobs. One stays live after it finishes for as long as it has an actor, which may need its
functions and its configuration to restart."""

import math
from collections.abc import Iterator

from gcs import ids
from gcs.memory.ledger import Usage
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.pubsub_pb2 import GCS_JOB_CHANNEL
from gcs.tables import rows
from gcs.tables.kv import KeyValues, flat_key
from gcs.tables.limits import require_room
from gcs.tables.ports import Environment, Table
from gcs.tables.pubsub.publishers import Publishers
from gcs.tables.resumable import Steps
from gcs.tables.runtime_envs import RuntimeEnvs, package_uris

JOB_COUNTER_KEY = b"job_counter"
FUNCTION_NAMESPACE = b"fun"
FUNCTION_KINDS = (b"RemoteFunction:", b"ActorClass:", b"FunctionsToRun:")
PRIORITY_KEY = "gcs.priority"
REBALANCE_KEY = "gcs.rebalance"
_JOB_BYTES = 600
_SECONDS_UNTIL_DRIVER_LISTENS = 3.0


class Job:
    __slots__ = (
        "allows_moves",
        "bad_priority",
        "driver_address",
        "driver_id",
        "finished",
        "finished_ms",
        "id",
        "namespace",
        "node_id",
        "priority",
        "uris",
    )

    def __init__(self, data: JobTableData) -> None:
        driver = data.driver_address
        self.id = ids.require(data.job_id, ids.JOB, "job_id")
        self.node_id = ids.allow_empty(driver.node_id, ids.NODE, "driver_address.node_id")
        self.driver_id = ids.allow_empty(driver.worker_id, ids.WORKER, "driver_address.worker_id")
        self.driver_address = ids.endpoint(driver.ip_address, driver.port)
        self.finished = data.is_dead
        self.finished_ms = data.end_time
        self.namespace = data.config.ray_namespace
        self.uris = () if data.is_dead else package_uris(data.config.runtime_env_info)
        metadata = data.config.metadata
        self.allows_moves = metadata.get(REBALANCE_KEY, "").strip().lower() in ("true", "1", "yes")
        priority = _number(text := metadata.get(PRIORITY_KEY, "0"))
        self.priority = priority or 0.0
        self.bad_priority = text[:100] if priority is None else None
        """Kept until the job's first placement group has been warned of it."""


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
        env.ledger.open("jobs", lambda: Usage(len(self.live), len(self.live) * _JOB_BYTES))

    def restore(self) -> None:
        rows.restore(self._env, Table.JOBS, JobTableData, self._adopt)
        counter = self._env.store.get(Table.META, JOB_COUNTER_KEY) or b"0"
        if counter.isdigit():
            self._last_number = int(counter)
            return
        rows.set_aside(self._env, Table.META, JOB_COUNTER_KEY, counter, "it is not a number")
        numbers = (int.from_bytes(key, "little") for key in self._env.store.keys(Table.JOBS))
        self._last_number = max(numbers, default=0)
        self.next_number()

    def next_number(self) -> int:
        self._last_number += 1
        self._env.store.put(Table.META, JOB_COUNTER_KEY, b"%d" % self._last_number)
        return self._last_number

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
        data.start_time = data.timestamp = self._env.clock.now_ms()
        self._keep(job)
        row = data.SerializeToString()
        self._env.store.put(Table.JOBS, job.id, row)
        self._publishers.control.publish(GCS_JOB_CHANNEL, job.id, row)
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
        self._publishers.control.publish(GCS_JOB_CHANNEL, job_id, row)
        self._runtime_envs.release(job.uris)
        self._env.counters["jobs_finished"] += 1
        if job_id in self._actor_counts:
            self._env.store.put(Table.JOBS, job_id, row)
        else:
            self._retire(job_id, row)
        return True

    def actor_added(self, job_id: bytes) -> None:
        count = self._actor_counts[job_id] = self._actor_counts.get(job_id, 0) + 1
        if count == 1 and self.is_retired(job_id):
            row = self._env.store.get(Table.JOBS, job_id) or b""
            self._keep(Job(JobTableData.FromString(row)))
            self._env.store.put(Table.JOBS, job_id, row)

    def actor_removed(self, job_id: bytes) -> None:
        self._actor_counts[job_id] -= 1
        if not self._actor_counts[job_id]:
            del self._actor_counts[job_id]
            self._retire_if_done(job_id)

    def sweep(self) -> Steps:
        for job_id in list(self.live):
            self._retire_if_done(job_id)
            yield
        for job_id in self._jobs_with_functions():
            if self.is_retired(job_id):  # It exported them as it ended, or we crashed meanwhile.
                yield from self._delete_functions(job_id)
            yield

    def _warn(self, job: Job) -> None:
        if job.bad_priority is not None and not job.finished:
            self._publishers.warn_drivers(
                "invalid_job_priority",
                f"The job's metadata sets {PRIORITY_KEY} to {job.bad_priority!r}, which is not a "
                "number. Its placement groups have priority 0.",
                job.id,
            )

    def _jobs_with_functions(self) -> Iterator[bytes]:
        """One look-up per job, however many functions it has."""
        for kind in FUNCTION_KINDS:
            start = b""
            while keys := self._kv.keys(FUNCTION_NAMESPACE, kind, start, limit=1):
                job_hex = keys[0][len(kind) :][: 2 * ids.JOB]
                start = max(kind + job_hex + b";", keys[0] + b"\0")  # ";" follows ":".
                if job_id := job_of_function_key(keys[0]):
                    yield job_id

    def _adopt(self, key: bytes, data: JobTableData) -> None:
        rows.require_key(key, data.job_id)
        self._keep(Job(data))

    def _keep(self, job: Job) -> None:
        self.live[job.id] = job
        self._runtime_envs.hold(job.uris)

    def _retire_if_done(self, job_id: bytes) -> None:
        job = self.live.get(job_id)
        if job and job.finished and job_id not in self._actor_counts:
            self._retire(job_id, self._env.store.get(Table.JOBS, job_id) or b"")

    def _retire(self, job_id: bytes, row: bytes) -> None:
        del self.live[job_id]
        self._env.store.put(Table.JOBS, job_id, row, ended_ms=self._env.clock.now_ms())
        self._env.resumable.run(self._delete_functions(job_id))

    def _delete_functions(self, job_id: bytes) -> Steps:
        of_job = job_id.hex().encode() + b":"
        for kind in FUNCTION_KINDS:
            yield from self._kv.delete_prefix(flat_key(FUNCTION_NAMESPACE, kind + of_job))


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def job_of_function_key(key: bytes) -> bytes | None:
    """The job in a key such as `RemoteFunction:01000000:...`."""
    try:
        job_id = bytes.fromhex(key.split(b":", 2)[1].decode())
    except (IndexError, ValueError):
        return None
    return job_id if len(job_id) == ids.JOB else None

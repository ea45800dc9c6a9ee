"""Which process owns a task attempt. No report says so: it is the one that ran its parent."""

from itertools import count, takewhile

from gcs.base import ids
from gcs.cluster import rows
from gcs.cluster.tasks.buffer import TaskEventBuffer, attempt_key
from gcs.cluster.workers.workers import Workers
from gcs.ports.store import Store, Table
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.tasks_pb2 import TaskEvents

UNKNOWN = b"unknown"
_FOREVER = 1 << 63

_Spans = list[tuple[int, bytes]]
"""Worker ids in order, each with the time in nanoseconds until which it ran the parent."""


class OwnerLookup:
    """It remembers the parents that it has seen, so it is for a moment's use."""

    def __init__(self, store: Store, buffer: TaskEventBuffer, workers: Workers) -> None:
        self._store = store
        self._buffer = buffer
        self._workers = workers
        self._by_parent: dict[bytes, _Spans] = {}

    def owner_of(self, attempt: TaskEvents) -> bytes:
        """A worker's or driver's id. Empty where only the end of its own job can end it, and
        `UNKNOWN` while the reports about its parent do not tell."""
        parent_id = attempt.task_info.parent_task_id
        if len(parent_id) != ids.TASK or ids.is_nil(parent_id):
            return b""
        if ids.is_nil(parent_id[: -ids.JOB]):
            job_id = ids.job_of(parent_id)
            if job_id == ids.job_of(attempt.task_id) or attempt.task_info.is_detached_actor:
                return b""
            return job_id + ids.nil(ids.WORKER - ids.JOB)
        if parent_id not in self._by_parent:
            actor_id = parent_id[-ids.ACTOR :]
            is_actors = not ids.is_nil(actor_id[: -ids.JOB])
            spans = self._of_actor(actor_id) if is_actors else self._of_task(parent_id)
            self._by_parent[parent_id] = spans
        submitted = min(attempt.state_updates.state_ts_ns.values(), default=0)
        found = (each for until, each in self._by_parent[parent_id] if submitted <= until)
        return next(found, b"") or UNKNOWN

    def _of_actor(self, actor_id: bytes) -> _Spans:
        if (row := rows.load(self._store, Table.ACTORS, actor_id, ActorTableData)) is None:
            return []
        spans = []
        for earlier in row.previous_incarnations:
            if (worker := self._workers.row(earlier.worker_id)) and worker.end_time_ms:
                spans.append(((worker.end_time_ms + 1) * 1_000_000, earlier.worker_id))
        return [*spans, (_FOREVER, row.address.worker_id)]

    def _of_task(self, task_id: bytes) -> _Spans:
        found = takewhile(bool, (self._buffer.row(attempt_key(task_id, each)) for each in count()))
        updates = [TaskEvents.FromString(row or b"").state_updates for row in found]
        retried = [each.state_ts_ns.get(common_pb2.RUNNING, _FOREVER) for each in updates[1:]]
        return list(zip([*retried, _FOREVER], (each.worker_id for each in updates), strict=False))

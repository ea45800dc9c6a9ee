"""Lists task attempts. Running ones come first, so a limit cuts them last."""

from collections.abc import Iterator

from gcs.base import ids
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.wire import Field
from gcs.cluster.tasks.archive import TaskArchive
from gcs.cluster.tasks.buffer import Rows, TaskEventBuffer, job_of_attempt
from gcs.cluster.tasks.packing import Unpacker
from gcs.protos import common_pb2
from gcs.protos import tasks_pb2 as pb

_EVENTS = Field(pb.GetTaskEventsReply, "events_by_task")
_PAGE_ROWS = 256
_INT32_MAX = 2**31 - 1
_DRIVER_TASK_PREFIX = ids.nil(ids.TASK - ids.JOB)
_STATE_NAMES = {number: name.lower() for name, number in common_pb2.TaskStatus.items()}


def _state(event: pb.TaskEvents) -> str:
    states = event.state_updates.state_ts_ns
    for final in (common_pb2.FAILED, common_pb2.FINISHED):
        if final in states:
            return _STATE_NAMES[final]
    return _STATE_NAMES.get(max(states, default=common_pb2.NIL), "")


def _wants_equal(predicate: int) -> bool:
    if predicate not in (pb.EQUAL, pb.NOT_EQUAL):
        raise RayStatusError(RayCode.InvalidArgument, f"Unknown filter predicate: {predicate}")
    return predicate == pb.EQUAL


class _Filter:
    def __init__(self, filters: pb.GetTaskEventsRequest.Filters) -> None:
        self._jobs = [(f.job_id, _wants_equal(f.predicate)) for f in filters.job_filters]
        self._tasks = [(f.task_id, _wants_equal(f.predicate)) for f in filters.task_filters]
        self._actors = [(f.actor_id, _wants_equal(f.predicate)) for f in filters.actor_filters]
        self._states = [(f.state.lower(), _wants_equal(f.predicate)) for f in filters.state_filters]
        self._names = [
            (f.task_name.encode().lower(), _wants_equal(f.predicate))
            for f in filters.task_name_filters
        ]
        self._exclude_driver = filters.exclude_driver
        self._needs_row = bool(self._actors or self._names or self._states)
        self._name = next((name for name, equal in self._names if equal), b"")
        self.task_ids = {task_id for task_id, equal in self._tasks if equal}
        self.job_id = next((job_id for job_id, equal in self._jobs if equal), None)

    def allows_state(self, state: int) -> bool:
        return all((_STATE_NAMES[state] == name) == equal for name, equal in self._states)

    def matches(self, key: bytes, row: bytes) -> bool:
        for job_id, equal in self._jobs:
            if (job_of_attempt(key) == job_id) != equal:
                return False
        for task_id, equal in self._tasks:
            if (key[: ids.TASK] == task_id) != equal:
                return False
        if not (self._needs_row or (self._exclude_driver and key.startswith(_DRIVER_TASK_PREFIX))):
            return True
        if self._name and self._name not in row.lower():
            return False  # Far cheaper than parsing.
        event = pb.TaskEvents.FromString(row)
        info = event.task_info
        return (
            all((info.name.encode().lower() == name) == equal for name, equal in self._names)
            and all((info.actor_id == actor_id) == equal for actor_id, equal in self._actors)
            and all((_state(event) == state) == equal for state, equal in self._states)
            and not (self._exclude_driver and info.type == common_pb2.DRIVER_TASK)
        )

    def candidates(self, stage: Rows) -> list[bytes]:
        """Newest first; only one task's or job's if a filter names one."""
        if self.task_ids:
            return [key for key in reversed(stage) if key[: ids.TASK] in self.task_ids]
        if self.job_id is not None:
            return [key for key in reversed(stage) if job_of_attempt(key) == self.job_id]
        return list(reversed(stage))


class _Reply:
    def __init__(self, limit: int, max_bytes: int) -> None:
        self._limit = limit
        self._room = max_bytes
        self.total = self.matched = self.listed = 0

    @property
    def is_full(self) -> bool:
        return self.listed < self.matched

    def add(self, rows: list[bytes]) -> bytes:
        self.matched += len(rows)
        page = []
        for row in rows[: self._limit - self.listed]:
            if len(row) <= self._room:
                page.append(row)
                self._room -= len(row)
        self.listed += len(page)
        return _EVENTS.repeated(page)


def list_attempts(
    buffer: TaskEventBuffer, archive: TaskArchive, request: pb.GetTaskEventsRequest, max_bytes: int
) -> Iterator[bytes]:
    """The pieces of a `GetTaskEventsReply`."""
    wanted = _Filter(request.filters)
    limit = request.limit if request.HasField("limit") and request.limit >= 0 else 1 << 62
    reply = _Reply(limit, max_bytes)
    wants_failed, wants_finished = map(
        wanted.allows_state, (common_pb2.FAILED, common_pb2.FINISHED)
    )
    # Everything is noted now, since attempts move between stages while the reply is built.
    snapshot, undefined = [], frozenset(buffer.undefined)
    for stage, may_match in zip(
        buffer.stages, (True, True, wants_failed, wants_finished), strict=True
    ):
        keys = wanted.candidates(stage)
        reply.total += len(keys)
        if may_match:
            snapshot.append((keys, list(map(stage.__getitem__, keys))))
    if wanted.task_ids:
        rows = [row for task_id in wanted.task_ids for row in archive.of_task(task_id)]
        archived, unread = iter([rows]), len(rows)
    else:
        archived, unread = archive.pages(wanted.job_id), archive.count(wanted.job_id)
    reply.total += unread

    unpack = Unpacker()
    for keys, held in snapshot:
        for start in range(0, len(keys), _PAGE_ROWS):
            page_keys = keys[start : start + _PAGE_ROWS]
            page = zip(
                page_keys, map(unpack, page_keys, held[start : start + _PAGE_ROWS]), strict=True
            )
            yield reply.add(
                [row for key, row in page if key not in undefined and wanted.matches(key, row)]
            )
    for rows in archived if wants_failed or wants_finished else ():
        if reply.is_full:
            reply.matched += unread  # Counted as cut, unread: a listing costs what it returns.
            break
        unread -= len(rows)
        yield reply.add(
            [row for row in rows if wanted.matches(pb.TaskEvents.FromString(row).task_id, row)]
        )
    cut = reply.matched - reply.listed
    yield pb.GetTaskEventsReply(
        num_total_stored=reply.total,
        num_filtered_on_gcs=reply.total - reply.matched,
        num_truncated=cut,
        num_status_task_events_dropped=min(_INT32_MAX, buffer.attempts_dropped + cut),
        num_profile_task_events_dropped=min(_INT32_MAX, buffer.profile_events_dropped),
    ).SerializeToString()

"""Lists task attempts. Running ones come first, so a limit cuts them last."""

from collections.abc import Callable, Iterator

from gcs import ids, wire
from gcs.errors import RayCode, RayStatusError
from gcs.protos import common_pb2
from gcs.protos import tasks_pb2 as pb
from gcs.tables.tasks.buffer import TaskEventBuffer, job_of_attempt

_PAGE_ROWS = 256
_INT32_MAX = 2**31 - 1
_DRIVER_TASK_PREFIX = ids.nil(ids.TASK - ids.JOB)
_STATE_NAMES = {number: name.lower() for name, number in common_pb2.TaskStatus.items()}

Filters = pb.GetTaskEventsRequest.Filters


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


def _matcher(filters: Filters) -> Callable[[bytes, bytes], bool]:
    jobs = [(each.job_id, _wants_equal(each.predicate)) for each in filters.job_filters]
    tasks = [(each.task_id, _wants_equal(each.predicate)) for each in filters.task_filters]
    actors = [(each.actor_id, _wants_equal(each.predicate)) for each in filters.actor_filters]
    names = [(f.task_name.lower(), _wants_equal(f.predicate)) for f in filters.task_name_filters]
    states = [(each.state.lower(), _wants_equal(each.predicate)) for each in filters.state_filters]
    exclude_driver, needs_row = filters.exclude_driver, bool(actors or names or states)

    def matches(key: bytes, row: bytes) -> bool:
        for job_id, equal in jobs:
            if (job_of_attempt(key) == job_id) != equal:
                return False
        for task_id, equal in tasks:
            if (key[: ids.TASK] == task_id) != equal:
                return False
        if not needs_row and not (exclude_driver and key.startswith(_DRIVER_TASK_PREFIX)):
            return True
        event = pb.TaskEvents.FromString(row)
        info = event.task_info
        return (
            all((info.name.lower() == name) == equal for name, equal in names)
            and all((info.actor_id == actor_id) == equal for actor_id, equal in actors)
            and all((_state(event) == state) == equal for state, equal in states)
            and not (exclude_driver and info.type == common_pb2.DRIVER_TASK)
        )

    return matches


def _candidates(buffer: TaskEventBuffer, filters: Filters) -> list[tuple[list[bytes], list[bytes]]]:
    """Keys and rows by stage, newest first; only one task's or job's if a filter names one."""
    tasks = {each.task_id for each in filters.task_filters if each.predicate == pb.EQUAL}
    jobs = {each.job_id for each in filters.job_filters if each.predicate == pb.EQUAL}
    found = []
    for stage in buffer.stages:
        keys = list(reversed(stage))
        if tasks:
            keys = [key for key in keys if key[: ids.TASK] in tasks]
        elif jobs:
            keys = [key for key in keys if job_of_attempt(key) in jobs]
        found.append((keys, list(map(stage.__getitem__, keys))))
    return found


def list_attempts(
    buffer: TaskEventBuffer, request: pb.GetTaskEventsRequest, max_bytes: int
) -> Iterator[bytes]:
    """The pieces of a `GetTaskEventsReply`."""
    matches = _matcher(request.filters)
    limit = request.limit if request.HasField("limit") and request.limit >= 0 else 1 << 62
    total = matched = listed = 0
    for keys, rows in _candidates(buffer, request.filters):
        total += len(keys)
        for start in range(0, len(keys), _PAGE_ROWS):
            end, page = start + _PAGE_ROWS, []
            for key, row in zip(keys[start:end], rows[start:end], strict=True):
                if key not in buffer.undefined and matches(key, row):
                    matched += 1
                    if listed < limit and len(row) <= max_bytes:
                        page.append(row)
                        listed, max_bytes = listed + 1, max_bytes - len(row)
            yield wire.repeated(2, page)
    yield pb.GetTaskEventsReply(
        num_total_stored=total,
        num_filtered_on_gcs=total - matched,
        num_truncated=matched - listed,
        num_status_task_events_dropped=min(_INT32_MAX, buffer.attempts_dropped + matched - listed),
        num_profile_task_events_dropped=min(_INT32_MAX, buffer.profile_events_dropped),
    ).SerializeToString()

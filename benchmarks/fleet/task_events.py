"""Task events as owners and executors report them.

Each function returns a serialized `TaskEventData`. Those merge by concatenation.
"""

import time
from collections.abc import Iterable

from google.protobuf.wrappers_pb2 import BytesValue

from benchmarks.fleet import protos, records
from benchmarks.fleet.protos import Message

_STATUS = protos.common.TaskStatus
_PLACEHOLDER = b"<the id of one attempt >"
_EXECUTION_STEPS = ("task:deserialize_arguments", "task:execute", "task:store_outputs")
_PROFILE_EVENTS_MAX = 1000  # For one task in one report; a worker drops the rest.


def as_request(parts: Iterable[bytes]) -> bytes:
    """An `AddTaskEventDataRequest` has its data in field 1, as this wrapper does."""
    return BytesValue(value=b"".join(parts)).SerializeToString()


def driver_state(job_id: bytes, state: str) -> bytes:
    task_id = records.driver_task_id(job_id)
    info = {"type": "DRIVER_TASK", "job_id": job_id, "task_id": task_id}
    return _serialize(task_id, job_id, task_info=info, state_updates=_states(state))


def submissions(job: Message, count: int) -> bytes:
    steps = [("submit_task", "{}")] * min(count, _PROFILE_EVENTS_MAX)
    profile = _profile("driver", job.driver_address, steps)
    return _serialize(records.driver_task_id(job.job_id), job.job_id, profile_events=profile)


def from_owner(
    job: Message,
    task_ids: Iterable[bytes],
    name: str,
    executor: Message,
    actor_id: bytes = b"",
    *,
    is_finished: bool = True,
) -> bytes:
    info = {
        "type": "ACTOR_CREATION_TASK" if actor_id else "NORMAL_TASK",
        "name": name,
        "func_or_class_name": name,
        "job_id": job.job_id,
        "task_id": _PLACEHOLDER,
        "parent_task_id": records.driver_task_id(job.job_id),
        "required_resources": {"CPU": 1},
        "runtime_env_info": job.config.runtime_env_info,
        "actor_id": actor_id or None,
        "fallback_strategy": {},
    }
    submitted = ("PENDING_ARGS_AVAIL", "PENDING_NODE_ASSIGNMENT", "SUBMITTED_TO_WORKER")
    states = _states(*submitted, "FINISHED") if is_finished else _states(*submitted)
    states |= {"node_id": executor.node_id, "worker_id": executor.worker_id}
    template = _serialize(_PLACEHOLDER, job.job_id, task_info=info, state_updates=states)
    return b"".join(template.replace(_PLACEHOLDER, task_id) for task_id in task_ids)


def from_executor(
    job_id: bytes, task_ids: Iterable[bytes], name: str, address: Message, pid: int, has_log: bool
) -> bytes:
    hex_placeholder = _PLACEHOLDER.hex()
    steps = [(step, "{}") for step in _EXECUTION_STEPS]
    steps.append((f"task::{name}", f'{{"name": "{name}", "task_id": "{hex_placeholder}"}}'))
    states = _states("RUNNING") | {"worker_pid": pid}
    if has_log:
        log = f"{records.SESSION_DIR}/logs/worker-{address.worker_id.hex()}-{job_id.hex()}-{pid}"
        offsets = dict.fromkeys(("stdout_start", "stdout_end", "stderr_start", "stderr_end"), 43)
        states["task_log_info"] = {
            "stdout_file": f"{log}.out",
            "stderr_file": f"{log}.err",
        } | offsets
    profile = _profile("worker", address, steps)
    template = _serialize(_PLACEHOLDER, job_id, state_updates=states, profile_events=profile)
    before, _, after = template.partition(hex_placeholder.encode())
    return b"".join(
        before.replace(_PLACEHOLDER, task_id) + task_id.hex().encode() + after
        for task_id in task_ids
    )


def _states(*names: str) -> dict[str, object]:
    return {"state_ts_ns": {_STATUS.Value(name): time.time_ns() for name in names}}


def _profile(kind: str, address: Message, steps: list[tuple[str, str]]) -> dict[str, object]:
    now = time.time_ns()
    return {
        "component_type": kind,
        "component_id": address.worker_id,
        "node_ip_address": address.ip_address,
        "events": [
            {"start_time": now, "end_time": now + 50_000, "event_name": name, "extra_data": extra}
            for name, extra in steps
        ],
    }


def _serialize(task_id: bytes, job_id: bytes, **parts: object) -> bytes:
    events = {"task_id": task_id, "job_id": job_id, **parts}
    data: bytes = protos.tables.TaskEventData(events_by_task=[events]).SerializeToString()
    return data

"""Task events as owners and executors report them.

Each function returns a serialized `TaskEventData`. Those merge by concatenation. As with real ones,
every attempt has times and log offsets of its own. They are put into a template, since building
each message would cost the fleet more than it costs a server to take it.
"""

import random
import time
from collections.abc import Iterable

from google.protobuf.wrappers_pb2 import BytesValue

from benchmarks.fleet import protos, records
from benchmarks.fleet.protos import Message

_STATUS = protos.common.TaskStatus
_PLACEHOLDER = b"<the id of one attempt >"
_EXECUTION_STEPS = ("task:deserialize_arguments", "task:execute", "task:store_outputs")
_PROFILE_EVENTS_MAX = 1000  # For one task in one report; a worker drops the rest.
# Numbers that stand for a time and an offset, and their bytes. Those that replace them are as long.
_TIME, _TIME_BYTES = 0x1F << 56, b"\x80" * 8 + b"\x1f"
_OFFSET, _OFFSET_BYTES = 0x7F3F7E, b"\xfe\xfe\xfc\x03"
_CONTINUED = bytes(byte | 0x80 for byte in range(256))


def as_request(parts: Iterable[bytes]) -> bytes:
    """An `AddTaskEventDataRequest` has its data in field 1, as this wrapper does."""
    return BytesValue(value=b"".join(parts)).SerializeToString()


def driver_state(job_id: bytes, state: str) -> bytes:
    task_id = records.driver_task_id(job_id)
    info = {"type": "DRIVER_TASK", "job_id": job_id, "task_id": task_id}
    return _fill(
        _serialize(task_id, job_id, task_info=info, state_updates=_states(state)), [task_id]
    )


def submissions(job: Message, count: int) -> bytes:
    steps = [("submit_task", "{}")] * min(count, _PROFILE_EVENTS_MAX)
    profile = _profile("driver", job.driver_address, steps)
    task_id = records.driver_task_id(job.job_id)
    return _fill(_serialize(task_id, job.job_id, profile_events=profile), [task_id])


def endings(job_id: bytes, task_ids: Iterable[bytes], *, have_failed: bool) -> bytes:
    """From the owner, for attempts that were still running at its last report."""
    states = _states("FAILED" if have_failed else "FINISHED")
    if have_failed:
        frames = (f'  File "/app/step_{n}.py", line {random.randrange(900)}\n' for n in range(12))
        states["error_info"] = {
            "error_type": "TASK_EXECUTION_EXCEPTION",
            "error_message": "".join(frames),
        }
    return _fill(_serialize(_PLACEHOLDER, job_id, state_updates=states), task_ids)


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
    return _fill(template, task_ids)


def from_executor(
    job_id: bytes, task_ids: Iterable[bytes], name: str, address: Message, pid: int, has_log: bool
) -> bytes:
    hex_placeholder = _PLACEHOLDER.hex()
    steps = [(step, "{}") for step in _EXECUTION_STEPS]
    steps.append((f"task::{name}", f'{{"name": "{name}", "task_id": "{hex_placeholder}"}}'))
    states = _states("RUNNING") | {"worker_pid": pid}
    if has_log:
        log = f"{records.SESSION_DIR}/logs/worker-{address.worker_id.hex()}-{job_id.hex()}-{pid}"
        offsets = dict.fromkeys(
            ("stdout_start", "stdout_end", "stderr_start", "stderr_end"), _OFFSET
        )
        states["task_log_info"] = {
            "stdout_file": f"{log}.out",
            "stderr_file": f"{log}.err",
        } | offsets
    profile = _profile("worker", address, steps)
    template = _serialize(_PLACEHOLDER, job_id, state_updates=states, profile_events=profile)
    return _fill(template, task_ids)


def _fill(template: bytes, task_ids: Iterable[bytes]) -> bytes:
    """An attempt's times lie within 2 ms of each other, and within a quarter second of now."""
    *before_times, rest = template.split(_TIME_BYTES)
    now, hex_placeholder, parts = time.time_ns(), _PLACEHOLDER.hex().encode(), []
    upper = bytes(now >> shift & 0x7F | 0x80 for shift in (28, 35, 42, 49)) + bytes([now >> 56])
    for task_id in task_ids:
        digits = random.randbytes(3 * len(before_times) + 4).translate(_CONTINUED)
        shared, offset = digits[-1:] + upper, digits[-4:-1] + b"\x01"
        timed = [each + digits[3 * n : 3 * n + 3] + shared for n, each in enumerate(before_times)]
        part = b"".join([*timed, rest]).replace(_OFFSET_BYTES, offset)
        parts.append(
            part.replace(_PLACEHOLDER, task_id).replace(hex_placeholder, task_id.hex().encode())
        )
    return b"".join(parts)


def _states(*names: str) -> dict[str, object]:
    return {"state_ts_ns": {_STATUS.Value(name): _TIME for name in names}}


def _profile(kind: str, address: Message, steps: list[tuple[str, str]]) -> dict[str, object]:
    return {
        "component_type": kind,
        "component_id": address.worker_id,
        "node_ip_address": address.ip_address,
        "events": [
            {"start_time": _TIME, "end_time": _TIME, "event_name": name, "extra_data": extra}
            for name, extra in steps
        ],
    }


def _serialize(task_id: bytes, job_id: bytes, **parts: object) -> bytes:
    events = {"task_id": task_id, "job_id": job_id, **parts}
    data: bytes = protos.tables.TaskEventData(events_by_task=[events]).SerializeToString()
    return data

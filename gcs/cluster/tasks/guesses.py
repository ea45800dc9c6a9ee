"""Endings that nobody reported, and that we conclude from the death of a process."""

from gcs.protos import common_pb2
from gcs.protos.common_pb2 import ErrorType
from gcs.protos.tasks_pb2 import TaskEvents

_WORKER, _OWNER, _JOB = "Worker running the task (", "Owner of the task (", "Job finishes ("


def worker_died(time_ms: int, worker_id: bytes, how: str) -> bytes:
    return _failure(time_ms, common_pb2.WORKER_DIED, f"{_WORKER}{worker_id.hex()}) died. {how}")


def owner_died(time_ms: int, worker_id: bytes, how: str) -> bytes:
    return _failure(time_ms, common_pb2.OWNER_DIED, f"{_OWNER}{worker_id.hex()}) died. {how}")


def job_finished(time_ms: int, job_id: bytes) -> bytes:
    text = f"{_JOB}{job_id.hex()}) before this task did: its driver exited."
    return _failure(time_ms, common_pb2.WORKER_DIED, text)


def without_guess(row: bytes) -> bytes | None:
    """None if its failure was reported. A guess is known by its words, wherever the row was."""
    attempt = TaskEvents.FromString(row)
    update = attempt.state_updates
    if not update.error_info.error_message.startswith((_WORKER, _OWNER, _JOB)):
        return None
    update.ClearField("error_info")
    update.state_ts_ns.pop(common_pb2.FAILED, None)
    return attempt.SerializeToString()


def _failure(time_ms: int, kind: ErrorType, text: str) -> bytes:
    part = TaskEvents()
    part.state_updates.state_ts_ns[common_pb2.FAILED] = min(time_ms * 1_000_000, 2**63 - 1)
    part.state_updates.error_info.error_type = kind
    part.state_updates.error_info.error_message = text[:4000]
    return part.SerializeToString()

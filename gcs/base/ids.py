"""Ray's binary ids."""

import re

from gcs.base.errors import BadRequestError

JOB = 4
ACTOR = 16
GROUP = 18
TASK = 24
NODE = WORKER = CLUSTER = SUBSCRIBER = 28
LEASE = 32
_JOB_IN_HEX = re.compile("[0-9a-fA-F]{8}")


def nil(size: int) -> bytes:
    return b"\xff" * size


def is_nil(value: bytes) -> bool:
    return not value.strip(b"\xff")


def job_of(value: bytes) -> bytes:
    """The job that an actor, group or task id ends with."""
    return value[-JOB:]


def job_of_driver(worker_id: bytes) -> bytes:
    """A driver's id is its job's, padded. Empty for any other worker."""
    return worker_id[:JOB] if len(worker_id) == WORKER and is_nil(worker_id[JOB:]) else b""


def parse_job(text: str) -> bytes:
    """Empty unless `text` is a job's id in hex."""
    return bytes.fromhex(text) if _JOB_IN_HEX.fullmatch(text) else b""


def require(value: bytes, size: int, name: str) -> bytes:
    """Refuse an id that would abort the C++ clients to which we passed it on."""
    if len(value) != size:
        raise BadRequestError(f"{name} must be {size} bytes long, not {len(value)}")
    return value


def allow_empty(value: bytes, size: int, name: str) -> bytes:
    return require(value, size, name) if value else value


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

"""Ray's binary ids."""

from gcs.base.errors import BadRequestError

JOB = 4
ACTOR = 16
GROUP = 18
TASK = 24
NODE = WORKER = CLUSTER = SUBSCRIBER = 28
LEASE = 32


def nil(size: int) -> bytes:
    return b"\xff" * size


def is_nil(value: bytes) -> bool:
    return not value.strip(b"\xff")


def job_of(value: bytes) -> bytes:
    """The job that an actor, group or task id ends with."""
    return value[-JOB:]


def require(value: bytes, size: int, name: str) -> bytes:
    """Refuse an id that would abort the C++ clients to which we passed it on."""
    if len(value) != size:
        raise BadRequestError(f"{name} must be {size} bytes long, not {len(value)}")
    return value


def allow_empty(value: bytes, size: int, name: str) -> bytes:
    return require(value, size, name) if value else value


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"

"""The cap on the small records that may not be refused."""

from collections.abc import Collection

from gcs.base.errors import CallError, GrpcCode
from gcs.ports.environment import Environment

_BUDGET_BYTES_PER_RECORD = 4 << 10


def require_room(env: Environment, live: Collection[bytes], key: bytes, kind: str) -> None:
    """A real worker or job has a connection, which costs more, so no cluster gets this far."""
    limit = env.settings.memory_budget // _BUDGET_BYTES_PER_RECORD
    if len(live) >= limit and key not in live:
        raise CallError(GrpcCode.UNAVAILABLE, f"The MEMORY_BUDGET allows {limit} live {kind}.")

"""Calls to raylets and workers."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from gcs.base.errors import GrpcCode
from gcs.ports.clock import Cancellable


class PeerReply(NamedTuple):
    code: int
    payload: bytes = b""
    details: str = ""

    @property
    def ok(self) -> bool:
        return self.code == GrpcCode.OK

    @property
    def was_refused(self) -> bool:
        """Nothing listens at that address."""
        return "Connection refused" in self.details


class CallKind(Enum):
    PROBE = auto()
    """It changes nothing, so it need not wait for Redis."""
    COMMAND = auto()
    # These come by the thousand, and go out a few at a time. Each kind has a queue of its own,
    # since a raylet answers a kill only once the worker has exited.
    CLEANUP = auto()
    FORCED_KILL = auto()
    GRACEFUL_KILL = auto()


class Peers(Protocol):
    def call(
        self,
        address: str,
        method: str,
        request: bytes,
        done: Callable[[PeerReply], None],
        kind: CallKind,
        timeout: float | None = None,
    ) -> Cancellable:
        """`done` is called once, in a later step, unless the call is cancelled first."""

    def keep(self, address: str) -> None:
        """Hold a connection open between calls, until `release`."""

    def release(self, address: str) -> None: ...

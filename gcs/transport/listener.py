"""What the dispatcher needs of a gRPC server. The simulation supplies one of its own."""

from collections.abc import Callable
from typing import Any, Protocol

from gcs.base.errors import GrpcCode

Metadata = tuple[tuple[str, str | bytes], ...]
RawCall = Any
Event = Any
Done = Callable[[Event], object]
"""Called with the event that ends an operation."""


def ignore(event: Event) -> None:
    """For an operation whose end needs no action."""


class Listener(Protocol):
    def start(self, end_step: Callable[[], object]) -> None:
        """`end_step` runs now and after each batch of events. It must keep slots posted."""

    def post_call_slots(self, count: int, accepted: Done) -> None: ...
    def succeeded(self, event: Event) -> bool: ...
    def accepted_call(self, event: Event) -> tuple[RawCall, bytes, Metadata, float]:
        """With the method's path, and the deadline in wall time, which is far off if none."""

    def peer_of(self, call: RawCall) -> bytes: ...
    def read(self, call: RawCall, done: Done) -> None: ...
    def message_of(self, event: Event) -> bytes | None:
        """What a `read` got: None if the client sent no more, or went away."""

    def watch_close(self, call: RawCall, done: Done) -> None: ...
    def send_headers(self, call: RawCall, metadata: Metadata, done: Done) -> None: ...
    def write(self, call: RawCall, message: bytes, done: Done) -> None: ...
    def answer(self, call: RawCall, message: bytes, done: Done) -> None: ...
    def end(
        self,
        call: RawCall,
        code: GrpcCode,
        details: str,
        trailers: Metadata = (),
        *,
        headers: bool = True,
    ) -> None:
        """End a call without a message. `headers` says whether they are still to be sent."""

    def cancel(self, call: RawCall, code: GrpcCode, details: str) -> None:
        """End a call at once, whatever it is in the middle of."""

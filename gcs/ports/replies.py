"""Answers to incoming calls."""

from collections.abc import Callable, Iterable
from typing import Protocol

from gcs.base.errors import GrpcCode


class Reply(Protocol):
    """An incoming call that is answered later."""

    def park(self, abandoned: Callable[[], object] | None = None) -> None:
        """Give up the call's slot. `abandoned` runs if the caller leaves before the answer.

        Raises when too many calls are parked. The caller then repeats the request.
        """

    def peer(self) -> bytes:
        """Names the connection that the call came over."""

    def send(self, payload: bytes = b"") -> None: ...
    def fail(self, error: Exception) -> None: ...
    def send_in_pieces(self, pieces: Iterable[bytes]) -> None:
        """Answer with the join of `pieces`, taken a few at a time between other work."""


class StreamWriter(Protocol):
    """Our side of an incoming call that streams both ways."""

    def peer(self) -> bytes: ...
    def write(self, message: bytes) -> None: ...
    def close(self, code: GrpcCode, details: str) -> None: ...

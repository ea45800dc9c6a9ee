"""Answers to incoming calls."""

from collections.abc import Callable, Iterable
from typing import Protocol

from gcs.base.errors import RayCode
from gcs.protos.actors_pb2 import RegisterActorReply
from gcs.protos.common_pb2 import GcsStatus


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


def status_field(code: RayCode, message: str) -> bytes:
    """A whole reply to any method that has a status field: they all have it in one place."""
    return RegisterActorReply(status=GcsStatus(code=code, message=message)).SerializeToString()

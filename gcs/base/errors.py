"""Expected failures. `gcs.transport.calls` turns those of a call into wire statuses."""

import contextlib
from collections.abc import Iterator
from enum import IntEnum


class RayCode(IntEnum):
    """Ray's own result codes, under the names that its clients parse."""

    KeyError = 2
    Invalid = 4
    CreationTaskError = 16
    NotFound = 17
    SchedulingCancelled = 19
    AlreadyExists = 20
    RpcError = 30
    InvalidArgument = 34
    GcsPassive = 38


class GrpcCode(IntEnum):
    OK = 0
    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


class StartupError(Exception):
    """The server cannot start. The text is the one line that the operator sees."""


class RayStatusError(Exception):
    """A result that Ray's clients expect, such as a name that is taken."""

    def __init__(self, code: RayCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class CallError(Exception):
    """Ends a call with a gRPC status."""

    def __init__(self, code: GrpcCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class BadRequestError(CallError):
    """A request that no correct client sends. Ray does not retry this status."""

    def __init__(self, message: str) -> None:
        super().__init__(GrpcCode.INVALID_ARGUMENT, message)


class IllegalMoveError(Exception):
    """Our own bug: a record was asked to make a move that its lifecycle does not have."""


_SUSPECT = "Suspect: "


def blame(error: Exception, subject: str) -> None:
    """Name the request or the sweep that an unexpected error came from."""
    error.add_note(_SUSPECT + subject)


@contextlib.contextmanager
def blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        blame(error, subject)
        raise


def blamed(error: BaseException) -> list[str]:
    notes = getattr(error, "__notes__", ())
    return [note.removeprefix(_SUSPECT) for note in notes if note.startswith(_SUSPECT)]

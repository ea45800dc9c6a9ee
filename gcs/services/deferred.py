"""The calls that a standby has acknowledged, and carries out once it leads: its own head's
registration, and subscriptions. Their clients never repeat them, so they outlast a crash."""

import contextlib
import json
import os

from gcs.base.errors import CallError, GrpcCode, RayStatusError
from gcs.transport.methods import Routes

_FILE_NAME = ".deferred"
_MAX_BYTES = 256 << 10


class DeferredCalls:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, _FILE_NAME)
        self.calls: list[tuple[str, bytes]] = []
        with contextlib.suppress(FileNotFoundError, ValueError), open(self._path) as file:
            self.calls = [(path, bytes.fromhex(request)) for path, request in json.load(file)]

    def add(self, path: str, request: bytes) -> None:
        calls = [*(call for call in self.calls if call != (path, request)), (path, request)]
        if len(text := json.dumps([(path, each.hex()) for path, each in calls])) > _MAX_BYTES:
            raise CallError(GrpcCode.RESOURCE_EXHAUSTED, "This standby holds too many calls.")
        try:
            with open(f"{self._path}.new", "w") as file:
                file.write(text)
            os.replace(f"{self._path}.new", self._path)
        except OSError as error:
            text = f"Cannot write {self._path}: {error.strerror}."
            raise CallError(GrpcCode.UNAVAILABLE, text) from None
        self.calls = calls

    def carry_out(self, routes: Routes) -> None:
        for path, request in self.calls:
            method = routes[path]
            message = method.request_type.FromString(request) if method.request_type else request
            with contextlib.suppress(CallError, RayStatusError):  # Nobody is left to be told.
                method.handler(message, _Answered())

    def clear(self) -> None:
        self.calls = []
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)


class _Answered:
    """A call whose client has had its answer."""

    def peer(self) -> bytes:
        return b""

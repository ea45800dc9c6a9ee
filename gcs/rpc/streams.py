"""One incoming call that streams both ways."""

from typing import TYPE_CHECKING, Protocol

from gcs.errors import CallError, GrpcCode
from gcs.rpc import core
from gcs.rpc.options import Metadata

if TYPE_CHECKING:
    from gcs.rpc.dispatch import Dispatcher, Route


class StreamListener(Protocol):
    def received(self, message: bytes) -> None: ...
    def written(self) -> None: ...
    def closed(self) -> None: ...


class Stream:
    """It counts as a parked call from `open` on."""

    __slots__ = ("_listener", "_raw", "_route", "_server")

    def __init__(self, server: "Dispatcher", route: "Route", raw: core.RawCall) -> None:
        self._server = server
        self._route = route
        self._raw = raw
        self._listener: StreamListener | None = None

    def peer(self) -> bytes:
        return core.peer_of(self._raw)

    def open(self, headers: Metadata, listener: StreamListener) -> None:
        self._server.parked.add(self._route.name)
        self._listener = listener
        core.send_headers(self._raw, headers, core.ignore)
        core.read(self._raw, self._read)

    def write(self, message: bytes) -> None:
        """Only one write may be in flight: wait for the listener's `written`."""
        core.write(self._raw, message, self._written)

    def close(self, code: GrpcCode, details: str) -> None:
        listener, self._listener = self._listener, None
        if listener is None:
            return
        self._server.parked.remove(self._route.name)
        if code == GrpcCode.OK:
            core.end(self._raw, code, details, headers=False)
        else:
            core.cancel(self._raw, code, details)
        listener.closed()

    def _read(self, event: core.Event) -> None:
        if self._listener is None:
            return
        if (message := core.message_of(event)) is None:
            self.close(GrpcCode.OK, "")  # The client has finished, or is gone.
            return
        try:
            self._listener.received(message)
        except CallError as error:
            self.close(error.code, str(error))
        else:
            core.read(self._raw, self._read)

    def _written(self, event: core.Event) -> None:
        if not core.succeeded(event):
            self.close(GrpcCode.UNAVAILABLE, "A write failed.")
        elif self._listener is not None:
            self._listener.written()

"""One incoming call that streams both ways."""

from gcs.base.errors import CallError, GrpcCode
from gcs.base.streams import StreamReader
from gcs.transport.context import CallContext, Route
from gcs.transport.listener import Event, Metadata, RawCall, ignore


class Stream:
    """It counts as a parked call from `open` on."""

    __slots__ = ("_context", "_raw", "_reader", "_route")

    def __init__(self, context: CallContext, route: Route, raw: RawCall) -> None:
        self._context = context
        self._route = route
        self._raw = raw
        self._reader: StreamReader | None = None

    def peer(self) -> bytes:
        return self._context.listener.peer_of(self._raw)

    def open(self, headers: Metadata, reader: StreamReader) -> None:
        self._context.parked.add(self._route.name, b"")
        self._reader = reader
        self._context.listener.send_headers(self._raw, headers, ignore)
        self._context.listener.read(self._raw, self._read)

    def write(self, message: bytes) -> None:
        """Only one write may be in flight: wait for the reader's `written`."""
        self._context.listener.write(self._raw, message, self._written)

    def close(self, code: GrpcCode, details: str) -> None:
        reader, self._reader = self._reader, None
        if reader is None:
            return
        self._context.parked.remove(self._route.name, b"")
        self._route.hold(lambda: self._end(code, details))
        reader.closed()

    def _end(self, code: GrpcCode, details: str) -> None:
        if code == GrpcCode.OK:
            self._context.listener.end(self._raw, code, details, headers=False)
        else:
            self._context.listener.cancel(self._raw, code, details)

    def _read(self, event: Event) -> None:
        if self._reader is None:
            return
        if (message := self._context.listener.message_of(event)) is None:
            self.close(GrpcCode.OK, "")  # The client has finished, or is gone.
            return
        try:
            self._reader.received(message)
        except CallError as error:
            self.close(error.code, str(error))
        else:
            self._context.listener.read(self._raw, self._read)

    def _written(self, event: Event) -> None:
        if not self._context.listener.succeeded(event):
            self.close(GrpcCode.UNAVAILABLE, "A write failed.")
        elif self._reader is not None:
            self._reader.written()

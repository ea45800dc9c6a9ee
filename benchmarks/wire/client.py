"""The calling end: a channel that connects on demand and carries raw messages."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from functools import lru_cache
from urllib.parse import unquote

import hpack

from benchmarks.wire import http2
from benchmarks.wire.status import Code, RpcError

Metadata = tuple[tuple[str, str], ...]

_REFUSED_STREAM = 7
_FIXED_HEADERS = (
    (":method", "POST"),
    (":scheme", "http"),
    (":authority", "127.0.0.1"),
    ("content-type", "application/grpc"),
    ("te", "trailers"),
    ("grpc-accept-encoding", "identity, deflate, gzip"),
    ("user-agent", "lean-gcs-benchmarks"),
)


@lru_cache(maxsize=4096)
def _header_block(earlier_paths: tuple[str, ...], path: str, metadata: Metadata) -> bytes:
    """Encode a call's headers as gRPC does: all are indexed but the metadata.

    The table then depends only on the paths used so far, so connections share the work.
    """
    encoder = hpack.Encoder()
    for earlier in earlier_paths:
        encoder.encode([(":path", earlier), *_FIXED_HEADERS], huffman=False)
    unindexed = [hpack.NeverIndexedHeaderTuple(name, value) for name, value in metadata]
    return encoder.encode([(":path", path), *_FIXED_HEADERS, *unindexed], huffman=False)


class Call(http2.Stream):
    """`result` gets the last message when the call ends OK, and an RpcError otherwise."""

    __slots__ = ("_connection", "_last_message", "_listener", "result")

    def __init__(
        self, connection: http2.Connection, listener: Callable[[bytes], None] | None
    ) -> None:
        super().__init__()
        self.result: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._connection = connection
        self._listener = listener
        self._last_message = b""

    def send(self, message: bytes) -> None:
        if not self.result.done():
            self._connection.send_message(self, message)

    def on_message(self, message: bytes) -> None:
        if self._listener:
            self._listener(message)
        else:
            self._last_message = message

    def on_reset(self, error_code: int | None) -> None:
        if error_code is None:
            self.finish(Code.UNAVAILABLE, "the connection was lost")
        else:
            code = Code.UNAVAILABLE if error_code == _REFUSED_STREAM else Code.CANCELLED
            self.finish(code, f"the stream was reset with HTTP/2 error {error_code}")

    def finish(self, code: Code, details: str) -> None:
        if self.result.done():
            return
        if code is Code.OK:
            self.result.set_result(self._last_message)
        else:
            self.result.set_exception(RpcError(code, details))


class _ClientConnection(http2.Connection):
    def __init__(self) -> None:
        super().__init__(is_client=True)
        self._next_stream_id = 1
        self._paths: tuple[str, ...] = ()

    def begin(self, call: Call, path: str, metadata: Metadata) -> bytes:
        """Give the call a stream and return its headers, which must be written next."""
        self.open(call, self._next_stream_id)
        self._next_stream_id += 2
        block = _header_block(self._paths, path, metadata)
        if path not in self._paths:
            self._paths += (path,)
        return http2.frame(http2.HEADERS, http2.END_HEADERS, call.id, block)

    def on_headers(self, stream_id: int, headers: http2.Headers, ends_stream: bool) -> None:
        if ends_stream and isinstance(call := self.streams.pop(stream_id, None), Call):
            call.finish(Code(int(headers["grpc-status"])), unquote(headers.get("grpc-message", "")))


class Channel:
    """One TCP connection to a loopback port, made again by the next call when it is lost."""

    def __init__(self, port: int, host: str = "127.0.0.1") -> None:
        self._host, self._port = host, port
        self._connection: _ClientConnection | None = None
        self._connecting = asyncio.Lock()

    async def call(self, path: str, request: bytes, metadata: Metadata = ()) -> bytes:
        connection = await self._connect()
        async with connection.room or nullcontext():
            if not connection.accepts_calls:
                raise RpcError(Code.UNAVAILABLE, "the connection was lost")
            call = Call(connection, None)
            headers = connection.begin(call, path, metadata)
            end = http2.frame(http2.DATA, http2.END_STREAM, call.id)
            connection.send_message(call, request, before=headers, after=end)
            return await call.result

    async def open_stream(
        self, path: str, metadata: Metadata, listener: Callable[[bytes], None]
    ) -> Call:
        connection = await self._connect()
        call = Call(connection, listener)
        connection.write(connection.begin(call, path, metadata))
        return call

    async def begin_and_stall(self, path: str, metadata: Metadata, size: int, sent: int) -> None:
        """Of a request of `size` bytes, only the first `sent` ever come."""
        connection = await self._connect()
        call = Call(connection, None)
        call.result.cancel()
        connection.write(connection.begin(call, path, metadata))
        if sent:
            start = size.to_bytes(5) + bytes(sent)
            connection.write(http2.frame(http2.DATA, 0, call.id, start))

    def move_to(self, port: int) -> None:
        self._port = port
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.transport.close()
            self._connection = None

    async def _connect(self) -> _ClientConnection:
        if self._connection and self._connection.accepts_calls:
            return self._connection
        async with self._connecting:
            if not (self._connection and self._connection.accepts_calls):
                try:
                    _, self._connection = await asyncio.get_running_loop().create_connection(
                        _ClientConnection, self._host, self._port
                    )
                except ConnectionError as error:
                    raise RpcError(Code.UNAVAILABLE, str(error)) from error
            if not self._connection.accepts_calls:
                raise RpcError(Code.UNAVAILABLE, "the connection was closed at once")
            return self._connection

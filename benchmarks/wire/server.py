"""The answering end: one listening socket that gives every peer its own loopback address."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable, Coroutine, Mapping
from functools import lru_cache
from typing import Any

import hpack

from benchmarks.wire import http2
from benchmarks.wire.status import Code, RpcError

Reply = bytes | asyncio.Future[bytes] | Coroutine[Any, Any, bytes]
Handlers = Mapping[str, Callable[[bytes], Reply]]

_HEALTH_CHECK = "/grpc.health.v1.Health/Check"
_FIRST_ADDRESS = ipaddress.IPv4Address("127.1.0.1")


def _stateless_block(*headers: tuple[str, str]) -> bytes:
    unindexed = [hpack.NeverIndexedHeaderTuple(name, value) for name, value in headers]
    return hpack.Encoder().encode(unindexed, huffman=False)


_REPLY_HEADERS = _stateless_block((":status", "200"), ("content-type", "application/grpc"))


@lru_cache(maxsize=64)
def _trailers(code: Code, details: str) -> bytes:
    return _stateless_block(("grpc-status", str(code.value)), ("grpc-message", details))


class Endpoint:
    """A peer's address. Handlers are keyed by method name, without the service."""

    def __init__(self, listener: "Listener", ip: str, handlers: Handlers) -> None:
        self.ip, self.port = ip, listener.port
        self.handlers = handlers
        self.connections: set[http2.Connection] = set()
        self._listener = listener

    def close(self) -> None:
        """Drop every connection and refuse new ones, as when a process exits."""
        self._listener.endpoints.pop(self.ip, None)
        for connection in list(self.connections):
            connection.transport.close()


class Listener:
    """A socket for each of 10,000 workers would use up the descriptors that connections need."""

    def __init__(self, token: str, on_failure: Callable[[BaseException], None]) -> None:
        self.authorization = f"Bearer {token}"
        self.on_failure = on_failure
        self.endpoints: dict[str, Endpoint] = {}
        self._server: asyncio.Server | None = None
        self._next_address = _FIRST_ADDRESS
        # Only the wildcard address receives for all of 127/8. Binding to the device first keeps
        # the socket out of reach of every other interface.
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        self._socket.bind(("", 0))
        self.port: int = self._socket.getsockname()[1]

    async def start(self) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _ServerConnection(self), sock=self._socket, backlog=4096
        )

    def add(self, handlers: Handlers) -> Endpoint:
        endpoint = Endpoint(self, str(self._next_address), handlers)
        self._next_address += 1
        self.endpoints[endpoint.ip] = endpoint
        return endpoint

    def close(self) -> None:
        (self._server or self._socket).close()
        for endpoint in list(self.endpoints.values()):
            endpoint.close()


class _Request(http2.Stream):
    __slots__ = ("_connection", "headers")

    def __init__(self, connection: "_ServerConnection", headers: http2.Headers) -> None:
        super().__init__()
        self._connection = connection
        self.headers = headers

    def on_message(self, message: bytes) -> None:
        self._connection.dispatch(self, message)

    def on_reset(self, error_code: int | None) -> None:
        """Like Ray's peers, a handler carries on when its caller has gone."""


class _ServerConnection(http2.Connection):
    def __init__(self, listener: Listener) -> None:
        super().__init__(is_client=False)
        self._listener = listener
        self._endpoint: Endpoint | None = None
        self._unfinished: set[asyncio.Future[bytes]] = set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._endpoint = self._listener.endpoints.get(transport.get_extra_info("sockname")[0])
        if self._endpoint:
            self._endpoint.connections.add(self)
        else:
            transport.close()
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._endpoint:
            self._endpoint.connections.discard(self)
        super().connection_lost(exc)

    def on_headers(self, stream_id: int, headers: http2.Headers, ends_stream: bool) -> None:
        self.open(_Request(self, headers), stream_id)

    def dispatch(self, request: _Request, message: bytes) -> None:
        try:
            reply = self._handler(request.headers)(message)
        except Exception as error:
            self._fail(request, error)
            return
        if isinstance(reply, bytes):
            self._answer(request, reply)
        else:
            future = asyncio.ensure_future(reply)
            self._unfinished.add(future)
            future.add_done_callback(lambda done: self._finish(request, done))

    def _handler(self, headers: http2.Headers) -> Callable[[bytes], Reply]:
        path = headers[":path"]
        if path != _HEALTH_CHECK and headers.get("authorization") != self._listener.authorization:
            raise PermissionError(f"the server called {path} without the cluster's token")
        handlers = self._endpoint.handlers if self._endpoint else {}
        if (handler := handlers.get(path.rpartition("/")[2])) is None:
            raise NotImplementedError(f"the server called {path}, which the fleet lacks")
        return handler

    def _finish(self, request: _Request, future: asyncio.Future[bytes]) -> None:
        self._unfinished.discard(future)
        if future.cancelled():
            self._fail(request, RpcError(Code.UNAVAILABLE, "the peer is exiting"))
        elif error := future.exception():
            self._fail(request, error)
        else:
            self._answer(request, future.result())

    def _answer(self, request: _Request, reply: bytes) -> None:
        if self.streams.pop(request.id, None):
            headers = http2.frame(http2.HEADERS, http2.END_HEADERS, request.id, _REPLY_HEADERS)
            trailers = _last_frame(request, _trailers(Code.OK, ""))
            self.send_message(request, reply, before=headers, after=trailers)

    def _fail(self, request: _Request, error: BaseException) -> None:
        if not isinstance(error, RpcError):
            self._listener.on_failure(error)
            error = RpcError(Code.INTERNAL, type(error).__name__)
        if self.streams.pop(request.id, None):
            self.write(_last_frame(request, _REPLY_HEADERS + _trailers(error.code, error.details)))


def _last_frame(request: _Request, block: bytes) -> bytes:
    return http2.frame(http2.HEADERS, http2.END_HEADERS | http2.END_STREAM, request.id, block)

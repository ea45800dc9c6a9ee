"""Serves `/metrics` and `/leader` on the event loop. The library's own server takes a thread per
connection, without limit, and would read the tables while they change."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from prometheus_client import generate_latest

from gcs.base import ids
from gcs.base.json_types import Json
from gcs.base.latency import Latency
from gcs.diagnostics.metrics import Snapshot
from gcs.settings.listener import open_listener

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 16
_LONGEST_REQUEST = 16 << 10
_TIMEOUT_SECONDS = 10
_FRESH_SECONDS = 0.5


class MetricsEndpoint:
    def __init__(
        self,
        host: str,
        port: int,
        status: Callable[[], Json],
        lag: Latency | None,
        is_leader: Callable[[], bool],
    ) -> None:
        self._is_leader = is_leader
        self._status = status
        self._lag = lag
        self._connections: dict[asyncio.StreamWriter, None] = {}
        self._page, self._page_time = b"", float("-inf")
        listener = open_listener(host, port)
        self._starting = asyncio.ensure_future(
            asyncio.start_server(self._serve, sock=listener, limit=_LONGEST_REQUEST)
        )
        log.info("Metrics are at http://%s/metrics.", ids.endpoint(host, port))

    async def close(self) -> None:
        (await self._starting).close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= _MAX_CONNECTIONS:
            # The oldest goes, so that idle connections cannot lock a scraper out.
            oldest = next(iter(self._connections))
            del self._connections[oldest]
            oldest.transport.abort()
        self._connections[writer] = None
        try:
            with contextlib.suppress(OSError, EOFError, RuntimeError, asyncio.LimitOverrunError):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    writer.write(self._answer(await reader.readuntil(b"\r\n\r\n")))
                    writer.close()
                    await writer.wait_closed()
        finally:
            self._connections.pop(writer, None)
            writer.transport.abort()

    def _answer(self, request: bytes) -> bytes:
        method, _, rest = request.partition(b" ")
        if method != b"GET":
            return _response("405 Method Not Allowed", b"Only GET is served.\n")
        path = rest.partition(b" ")[0].partition(b"?")[0]
        if path == b"/leader":
            if self._is_leader():
                return _response("200 OK", b"This is the leader.\n")
            return _response("503 Service Unavailable", b"This is not the leader.\n")
        if path not in (b"/", b"/metrics"):
            return _response("404 Not Found", b"The metrics are at /metrics.\n")
        # The endpoint needs no token, so a flood of scrapes must not take the loop.
        if (now := time.monotonic()) - self._page_time > _FRESH_SECONDS:
            self._page, self._page_time = generate_latest(Snapshot(self._status(), self._lag)), now
        return _response("200 OK", self._page)


def _response(status: str, body: bytes) -> bytes:
    head = (
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return head.encode() + body

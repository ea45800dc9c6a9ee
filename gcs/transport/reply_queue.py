"""Bounds the bytes of replies that are being built or sent.

Listings and large values are built one at a time, a few pieces per turn of the loop, and only
while the replies that clients have yet to take fit in `SEND_BUFFER`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from gcs.base.errors import CallError, GrpcCode
from gcs.base.ledger import Usage
from gcs.ports.clock import Clock
from gcs.settings.definition import Settings
from gcs.transport.fair_queue import FairQueue

_TRACKED_REPLY_BYTES = 16 << 10
_SLICE_SECONDS = 0.0005
_CLIENTS_TO_FILL = 4
_STALLED_SECONDS = 10.0
_SLOWEST_BYTES_PER_SECOND = 1 << 20
_TOO_LARGE = "The reply would be larger than the MEMORY_BUDGET. Ask for less."


class Outgoing(Protocol):
    finished: bool

    def peer(self) -> bytes: ...
    def send(self, payload: bytes = b"") -> None: ...
    def fail(self, error: Exception) -> None: ...
    def cancel(self, code: GrpcCode, details: str) -> None: ...


class ReplyQueue:
    def __init__(self, clock: Clock, settings: Settings, has_room: Callable[[int], bool]) -> None:
        self._clock = clock
        self._settings = settings
        self._has_room = has_room
        self._queue: FairQueue[tuple[Outgoing, Iterator[bytes]]] = FairQueue()
        self._building = False
        self._built_bytes = 0
        self._sending: dict[Outgoing, tuple[bytes, int, float]] = {}
        self._sending_by_client: dict[bytes, int] = {}
        self._sending_bytes = 0

    @property
    def _capacity(self) -> int:
        """There are two queues."""
        return self._settings.send_buffer // 2

    @property
    def _client_share(self) -> int:
        return self._capacity // _CLIENTS_TO_FILL

    def usage(self) -> Usage:
        # Python and gRPC each hold a copy of what is being sent.
        return Usage(len(self._sending), 2 * self._sending_bytes + self._built_bytes)

    def build(self, call: Outgoing, pieces: Iterator[bytes]) -> None:
        self._queue.push(call.peer(), (call, pieces))
        self._start_next()

    def sending(self, call: Outgoing, size: int) -> bool:
        """Count a reply until `sent`. False if it is too small to matter."""
        if size < _TRACKED_REPLY_BYTES:
            return False
        deadline = self._clock.monotonic() + _STALLED_SECONDS + size / _SLOWEST_BYTES_PER_SECOND
        client = call.peer()
        self._sending[call] = (client, size, deadline)
        self._count(client, size)
        return True

    def sent(self, call: Outgoing) -> None:
        client, size, _ = self._sending.pop(call)
        self._count(client, -size)
        self._start_next()

    def tick(self) -> None:
        """Clients that do not take their replies must not hold up the others. Ray retries."""
        if self._sending_bytes >= self._capacity:
            now = self._clock.monotonic()
            for call, (_, _, deadline) in self._sending.items():
                if now > deadline:
                    call.cancel(GrpcCode.UNAVAILABLE, "SEND_BUFFER is full and this reply stalled.")
        self._start_next()

    def _count(self, client: bytes, size: int) -> None:
        self._sending_bytes += size
        if total := self._sending_by_client.pop(client, 0) + size:
            self._sending_by_client[client] = total

    def _start_next(self) -> None:
        if not self._queue or self._building or self._is_full():
            return
        for client in self._queue.clients():
            if self._sending_by_client.get(client, 0) < self._client_share:
                self._building = True
                self._clock.call_later(0, partial(self._build_some, *self._queue.pop(client), []))
                return

    def _is_full(self) -> bool:
        """While memory allows, one client's large reply counts for no more than its share."""
        if self._sending_bytes < self._capacity:
            return False
        shares = sum(min(size, self._client_share) for size in self._sending_by_client.values())
        return shares >= _CLIENTS_TO_FILL * self._client_share or not self._has_room(
            3 * self._settings.max_message_size
        )

    def _build_some(self, call: Outgoing, pieces: Iterator[bytes], built: list[bytes]) -> None:
        deadline = self._clock.monotonic() + _SLICE_SECONDS
        try:
            if not call.finished:
                for piece in pieces:
                    built.append(piece)
                    self._built_bytes += len(piece)
                    if self._built_bytes > self._settings.memory_budget:
                        raise CallError(GrpcCode.RESOURCE_EXHAUSTED, _TOO_LARGE)
                    if self._clock.monotonic() > deadline:
                        self._clock.call_later(0, partial(self._build_some, call, pieces, built))
                        return
                reply = b"".join(built)
                built.clear()
                call.send(reply)
        except Exception as error:
            call.fail(error)
        self._building = False
        self._built_bytes = 0
        self._start_next()

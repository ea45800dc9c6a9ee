"""Call slots, and who gets one.

Posted and busy slots add up to `MAX_CONCURRENT_CALLS`. A call whose lane or client has used its
share gives its slot back and waits unread; it then inherits the slot of a call that ends in the
same share. Only when a lane widens do its waiting calls borrow a few more.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from gcs.errors import GrpcCode
from gcs.rpc.fair_queue import FairQueue
from gcs.rpc.methods import Lane
from gcs.settings.definition import Settings

_SLOW_REQUEST_SECONDS = 0.5
_SLOW_METERED_REQUEST_SECONDS = 10
_REQUEST_TIMEOUT_SECONDS = 300
_MAX_SLOW_REQUESTS = 256
_LANE_SLOTS = 4
_COPIES_IN_HANDOVER = 2  # What grpcio makes of a message, to give it to us.
_TOO_SLOW = "The request took too long to arrive."


class Applicant(Protocol):
    def peer(self) -> bytes: ...
    def read(self) -> None: ...
    def cancel(self, code: GrpcCode, details: str) -> None: ...


class _Share:
    __slots__ = ("busy", "client", "limit", "usual_limit", "waiting")

    def __init__(self, limit: int, client: bytes | None = None) -> None:
        self.limit = self.usual_limit = max(1, limit)
        self.client = client
        self.busy = 0
        self.waiting: FairQueue[Applicant] = FairQueue()


def _is_lane(share: _Share | None) -> bool:
    return share is not None and share.client is None


class Slots:
    def __init__(self, settings: Settings, post: Callable[[int], None]) -> None:
        self.total = settings.max_concurrent_calls
        self._max_waiting = settings.max_waiting_calls
        self.largest_message = settings.max_message_size
        self._post = post
        self._lanes = {
            Lane.UPLOADS: _Share(min(_LANE_SLOTS, self.total // 8)),
            Lane.TASK_EVENTS: _Share(min(_LANE_SLOTS, self.total // 16)),
            Lane.LOGS: _Share(min(_LANE_SLOTS, self.total // 16)),
        }
        self._clients: dict[bytes, _Share] = {}
        self._busy: dict[Applicant, tuple[_Share | None, float]] = {}
        self._slow: dict[Applicant, tuple[_Share | None, float]] = {}
        self.posted = 0
        self.waiting = 0
        self.most_busy = 0
        self.refused = 0
        self.set_aside_at = 0.0
        self.held_back_at = -math.inf
        """When the server last left bytes unread, which makes any request look slow."""
        self.objection: Callable[[], str | None] = lambda: None
        """Why no more calls should wait than do now."""

    @property
    def busy(self) -> int:
        return len(self._busy)

    @property
    def slow(self) -> int:
        return len(self._slow)

    def fill(self) -> None:
        count = self.total - self.posted - len(self._busy)
        self.posted += count
        self._post(count)

    def recycle(self) -> None:
        """For a call that was accepted but needs no slot."""
        self._post(1)

    def admit(self, call: Applicant, lane: Lane | None) -> None:
        share = self._lanes[lane] if lane else self._client_share(call)
        if share and share.busy >= share.limit:
            self._post(1)
            self._wait(call, share)
            return
        self.posted -= 1
        if share:
            share.busy += 1
        self._busy[call] = (share, time.monotonic())
        if len(self._busy) > self.most_busy:
            self.most_busy = len(self._busy)
        call.read()

    def release(self, call: Applicant) -> None:
        if (held := self._busy.pop(call, None)) is None:
            self._slow.pop(call, None)
            return
        if share := held[0]:
            if share.waiting and share.busy <= share.limit:
                self._read_next(share)
                return
            share.busy -= 1
            if not share.busy and share.client is not None:
                del self._clients[share.client]
        if self.posted + len(self._busy) < self.total:
            self.posted += 1
            self._post(1)

    def fit_lanes(self, room: int) -> None:
        """A request's size is unknown until it is read, so each needs room for the largest."""
        fitting = max(1, room // self.largest_message - _COPIES_IN_HANDOVER)
        stalled: Counter[_Share | None] = Counter()
        if fitting < _LANE_SLOTS:
            long_ago = time.monotonic() - _SLOW_REQUEST_SECONDS
            stalled.update(share for share, since in self._busy.values() if since < long_ago)
        for share in self._lanes.values():
            share.limit = min(share.usual_limit, fitting + stalled[share])
            while share.waiting and share.busy < share.limit:
                share.busy += 1
                self._read_next(share)

    def set_slow_requests_aside(self, has_room: Callable[[int], bool]) -> None:
        """A client that sends headers and then nothing keeps no slot.

        A request of a lane may come to hold a whole message, so it is only set aside while the
        budget has room for that. Otherwise each client keeps one, and sends the rest again.
        """
        now = time.monotonic()
        slow_clients = None
        for call, (share, since) in list(self._busy.items()):
            if now - since <= _SLOW_REQUEST_SECONDS:
                continue
            at_stake = (len(self._slow) + _LANE_SLOTS + 1) * self.largest_message
            if not _is_lane(share) or has_room(at_stake):
                self._set_aside(call)
                continue
            if since < self.held_back_at and now - since < _SLOW_METERED_REQUEST_SECONDS:
                continue
            if slow_clients is None:
                slow_clients = {each.peer() for each in self._slow}
            if call.peer() in slow_clients or now - since > _REQUEST_TIMEOUT_SECONDS:
                call.cancel(GrpcCode.UNAVAILABLE, _TOO_SLOW)
            slow_clients.add(call.peer())
        self._limit_slow_requests()

    def set_small_requests_aside(self) -> int:
        """At once, for when calls pile up behind them. Those of a lane stay. Returns how many."""
        late = [call for call, (share, _) in self._busy.items() if not _is_lane(share)]
        for call in late:
            self._set_aside(call)
        self._limit_slow_requests()
        return len(late)

    def cancel_arriving(
        self, since_before: float, is_sending: Callable[[bytes], bool], details: str
    ) -> int:
        """Of the requests that have been arriving for that long from clients that send in bulk,
        only the oldest goes on. Those that have stalled may hold much too, so they go as well."""
        long_ago = time.monotonic() - _SLOW_REQUEST_SECONDS
        has_survivor, cancelled = False, 0
        for call, (_, since) in sorted((self._busy | self._slow).items(), key=lambda x: x[1][1]):
            if since >= since_before:
                break
            is_large = is_sending(call.peer())
            if is_large and not has_survivor:
                has_survivor = True
            elif is_large or since < long_ago:
                call.cancel(GrpcCode.UNAVAILABLE, details)
                cancelled += 1
        return cancelled

    def _set_aside(self, call: Applicant) -> None:
        held, self.set_aside_at = self._busy[call], time.monotonic()
        self.release(call)
        self._slow[call] = held

    def _limit_slow_requests(self) -> None:
        long_ago = time.monotonic() - _REQUEST_TIMEOUT_SECONDS
        for call, (_, since) in list(self._slow.items()):
            if len(self._slow) <= _MAX_SLOW_REQUESTS and since > long_ago:
                break
            del self._slow[call]
            call.cancel(GrpcCode.UNAVAILABLE, _TOO_SLOW)

    def _read_next(self, share: _Share) -> None:
        call = share.waiting.pop()
        self.waiting -= 1
        self._busy[call] = (share, time.monotonic())
        call.read()

    def _client_share(self, call: Applicant) -> _Share | None:
        # Asking who called costs time, so clients are only told apart once slots are scarce.
        if 2 * len(self._busy) < self.total:
            return None
        client = call.peer()
        if (share := self._clients.get(client)) is None:
            share = self._clients[client] = _Share(self.total // 4, client)
        return share

    def _wait(self, call: Applicant, share: _Share) -> None:
        client = call.peer()
        objection = self.objection() if self.waiting >= self.total else None
        if self.waiting >= self._max_waiting:
            objection = f"MAX_WAITING_CALLS is reached: {self._max_waiting} calls are waiting."
        if objection:
            self.refused += 1
            loser = share.waiting.pop_from_longest(client) or call
            loser.cancel(GrpcCode.UNAVAILABLE, objection)
            if loser is call:
                return
            self.waiting -= 1
        self.waiting += 1
        share.waiting.push(client, call)

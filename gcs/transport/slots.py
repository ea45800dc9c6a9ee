"""Call slots, and who gets one.

A call holds a slot while its request is read and served. A request's size is unknown until then, so
the methods whose requests can be large share a narrow lane of the slots, and the rest a wide one. A
call that finds its lane full waits unread, and clients take turns.

The read deadline keeps stalled clients from blocking a lane. When no request has arrived in it for
a second, its calls become *slow*: they are all read at once, without slots.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Protocol

from gcs.base.errors import GrpcCode
from gcs.base.json_types import Json
from gcs.transport.fair_queue import FairQueue

_LARGE_LANE_SLOTS = 4
_READ_DEADLINE_SECONDS = 1
_READ_DEADLINE_TICKS = 4  # The same, where a pause of our own must not count.
_READ_TIMEOUT_SECONDS = 300
_TOO_SLOW = "The request took too long to arrive."


class UnreadCall(Protocol):
    def peer(self) -> bytes: ...
    def read(self) -> None: ...
    def cancel(self, code: GrpcCode, details: str) -> None: ...


class _Lane:
    def __init__(self, width: int, slow_per_client: float, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._width = max(1, width)
        self._slow_per_client = slow_per_client
        self._slow_by_client: Counter[bytes] = Counter()
        self._ticks_stuck = 0
        self.busy: dict[UnreadCall, float] = {}
        self.slow: dict[UnreadCall, tuple[bytes, float]] = {}
        self.waiting: FairQueue[UnreadCall] = FairQueue()

    def try_to_read(self, call: UnreadCall) -> bool:
        if len(self.busy) >= self._width or (self.slow and not self._may_send(call.peer())):
            return False
        self.busy[call] = self._monotonic()
        call.read()
        return True

    def release(self, call: UnreadCall) -> None:
        if self.busy.pop(call, None) is not None:
            self._ticks_stuck = 0
        elif slow := self.slow.pop(call, None):
            self._slow_by_client[client := slow[0]] -= 1
            if not self._slow_by_client[client]:
                del self._slow_by_client[client]
        self._fill()

    def apply_deadline(self, now: float) -> None:
        self._ticks_stuck = self._ticks_stuck + 1 if self.busy else 0
        is_stuck = self._ticks_stuck >= _READ_DEADLINE_TICKS
        if self.waiting and not is_stuck:
            return  # It moves. Freed slots would only go to the next few that have stalled.
        for call, since in list(self.busy.items()):
            if is_stuck or now - since > _READ_DEADLINE_SECONDS:
                self._count_as_slow(call, self.busy.pop(call))
        while waiter := self._next_waiter():
            self._count_as_slow(waiter, now)
            waiter.read()
        if is_stuck:
            self._ticks_stuck = 0

    def _fill(self) -> None:
        while self.waiting and len(self.busy) < self._width and (call := self._next_waiter()):
            self.busy[call] = self._monotonic()
            call.read()

    def _next_waiter(self) -> UnreadCall | None:
        client = next(filter(self._may_send, self.waiting.clients()), None)
        return None if client is None else self.waiting.pop(client)

    def _may_send(self, client: bytes) -> bool:
        return self._slow_by_client[client] < self._slow_per_client

    def _count_as_slow(self, call: UnreadCall, since: float) -> None:
        self.slow[call] = (client := call.peer()), since
        self._slow_by_client[client] += 1


class Slots:
    def __init__(
        self,
        total: int,
        max_waiting: int,
        post: Callable[[int], None],
        monotonic: Callable[[], float],
    ) -> None:
        self._monotonic = monotonic
        self.total = total
        self._max_waiting = max_waiting
        self._post = post
        # The lanes leave some slots posted, so that a call can always reach its queue.
        self._small = _Lane(total * 3 // 4, math.inf, monotonic)
        # More requests over a slow link would only share it, and all be held at once.
        self._large = _Lane(min(_LARGE_LANE_SLOTS, total // 8), _LARGE_LANE_SLOTS, monotonic)
        self._posted = 0
        self.most_busy = self.refused = self.cancelled = 0

    @property
    def busy(self) -> int:
        return len(self._small.busy) + len(self._large.busy)

    @property
    def waiting(self) -> int:
        return len(self._small.waiting) + len(self._large.waiting)

    @property
    def slow(self) -> int:
        return len(self._small.slow) + len(self._large.slow)

    def status(self) -> Json:
        return {
            "total": self.total,
            "posted": self.total - self.busy,
            "busy": self.busy,
            "most_busy": self.most_busy,
            "waiting": self.waiting,
            "slow": self.slow,
            "refused": self.refused,
        }

    def repost(self) -> None:
        """Once a step, so that what has arrived is served before more is accepted."""
        if (count := self.total - self.busy - self._posted) > 0:
            self._posted += count
            self._post(count)

    def count_accepted(self) -> None:
        self._posted -= 1

    def admit(self, call: UnreadCall, *, large: bool) -> None:
        lane = self._large if large else self._small
        if lane.try_to_read(call):
            self.most_busy = max(self.most_busy, self.busy)
            return
        lane.waiting.push(call.peer(), call)
        if self.waiting > self._max_waiting:
            self.refused += 1
            reason = f"MAX_WAITING_CALLS is reached: {self._max_waiting} calls are waiting."
            fuller = max(self._small.waiting, self._large.waiting, key=len)
            fuller.pop_from_longest().cancel(GrpcCode.UNAVAILABLE, reason)

    def release(self, call: UnreadCall, *, large: bool) -> None:
        (self._large if large else self._small).release(call)

    def tick(self, over_budget: str | None) -> None:
        """Slow requests hold what has arrived of them, so past the budget the newer half go."""
        now = self._monotonic()
        for lane in (self._small, self._large):
            slow = list(lane.slow.items())
            excess = len(slow) - self._max_waiting
            for place, (call, (_, since)) in enumerate(slow):
                if over_budget and 2 * place >= len(slow):
                    self._cancel(lane, call, f"{_TOO_SLOW} {over_budget}")
                elif place < excess or now - since > _READ_TIMEOUT_SECONDS:
                    self._cancel(lane, call, _TOO_SLOW)
            lane.apply_deadline(now)
        self.repost()

    def _cancel(self, lane: _Lane, call: UnreadCall, reason: str) -> None:
        self.cancelled += 1
        call.cancel(GrpcCode.UNAVAILABLE, reason)  # Ray's clients send it again.
        lane.release(call)

"""The real clock, which also notices when this process does not get to run."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from gcs.tables.ports import Cancellable

TICK_SECONDS = 0.25
_NOTABLE_STALL_SECONDS = 0.05


class LoopClock:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._tick_due = time.monotonic()
        self._stalls: deque[tuple[float, float]] = deque(maxlen=256)
        self.lag = 0.0
        self.on_tick: list[Callable[[], object]] = []

    def start(self) -> None:
        self._tick_due = time.monotonic() + TICK_SECONDS
        self._loop.call_later(TICK_SECONDS, self._tick)

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def monotonic(self) -> float:
        return time.monotonic()

    def call_later(self, seconds: float, action: Callable[[], object]) -> Cancellable:
        if seconds <= 0:
            return self._loop.call_soon(action)
        return self._loop.call_later(seconds, action)

    def longest_stall_since(self, moment: float) -> float:
        unnoticed = time.monotonic() - self._tick_due
        return max(0.0, unnoticed, *(length for end, length in self._stalls if end > moment))

    def _tick(self) -> None:
        now = time.monotonic()
        self.lag = max(0.0, now - self._tick_due)
        if self.lag > _NOTABLE_STALL_SECONDS:
            self._stalls.append((now, self.lag))
        self.start()
        for action in self.on_tick:
            action()

"""The real clock, which also notices when this process does not get to run."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from gcs.ports.clock import TICK_SECONDS, Cancellable

_NOTABLE_STALL_SECONDS = 0.05


class LoopClock:
    monotonic = staticmethod(time.monotonic)

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._tick_due = time.monotonic()
        self.busy_share = 0.0
        self._last_tick = time.monotonic(), time.thread_time()
        self._stalls: deque[tuple[float, float]] = deque(maxlen=256)

    def start(self, tick: Callable[[float], object]) -> None:
        """`tick` is called every TICK_SECONDS, with how late that is."""
        self._tick_due = time.monotonic() + TICK_SECONDS
        self._loop.call_later(TICK_SECONDS, self._tick, tick)

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def call_later(self, seconds: float, action: Callable[[], object]) -> Cancellable:
        if seconds <= 0:
            return self._loop.call_soon(action)
        return self._loop.call_later(seconds, action)

    def longest_stall_since(self, moment: float) -> float:
        unnoticed = time.monotonic() - self._tick_due
        return max(0.0, unnoticed, *(length for end, length in self._stalls if end > moment))

    def _tick(self, tick: Callable[[float], object]) -> None:
        now = time.monotonic()
        lag = max(0.0, now - self._tick_due)
        if lag > _NOTABLE_STALL_SECONDS:
            self._stalls.append((now, lag))
        (then, cpu_then), cpu = self._last_tick, time.thread_time()
        self.busy_share, self._last_tick = (cpu - cpu_then) / (now - then), (now, cpu)
        self.start(tick)
        tick(lag)

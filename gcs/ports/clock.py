"""Time and timers."""

from collections.abc import Callable
from typing import Protocol

TICK_SECONDS = 0.25
"""How often the server looks at its memory, its slots and its own lag."""


class Cancellable(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    @property
    def busy_share(self) -> float:
        """Of the last tick, in which the loop was at work."""

    def now_ms(self) -> int:
        """Wall time, for records."""

    def monotonic(self) -> float: ...
    def call_later(self, seconds: float, action: Callable[[], object]) -> Cancellable: ...
    def longest_stall_since(self, moment: float) -> float:
        """For how many seconds on end this process failed to run since `moment`."""

"""Ends the retries of a call whose time is up.

Ray's client repeats a call that got UNAVAILABLE, and gives each try the whole time-out again. While
a limit stays reached, the call would never return. So we remember the first try's deadline.
"""

from collections import OrderedDict
from collections.abc import Hashable

from gcs.base.ledger import Usage
from gcs.ports.clock import Clock

_FORGET_AFTER_SECONDS = 3.0  # Ray tries again every second.
_MAX_CALLS = 10_000
_CALL_BYTES = 400


class RetryDeadlines:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._calls: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()
        """Each with its deadline and when it was last refused, in the order of the latter."""

    def has_expired(self, call: Hashable, deadline: float) -> bool:
        """For a call that is being refused. `deadline` is that of this try, in wall time."""
        now = self._clock.now_ms() / 1000
        self.forget_old()
        first, _ = self._calls.pop(call, (deadline, now))
        if first > now:
            self._calls[call] = first, now
        return first <= now

    def forget_old(self) -> None:
        calls, cutoff = self._calls, self._clock.now_ms() / 1000 - _FORGET_AFTER_SECONDS
        while calls and (len(calls) > _MAX_CALLS or next(iter(calls.values()))[1] < cutoff):
            calls.popitem(last=False)

    def usage(self) -> Usage:
        return Usage(len(self._calls), len(self._calls) * _CALL_BYTES)

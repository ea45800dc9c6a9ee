"""The leader's own reckoning of its lease: for how long no standby can have taken over.

Stored data does not depend on it, since Redis refuses a replaced leader's writes. It is what keeps
such a leader away from raylets, which obey anyone.
"""

import math
import time
from collections.abc import Callable

RENEWALS_PER_LEASE = 6
_USABLE_SHARE = 0.9  # A standby's clock may run faster than ours.
DELIVERY_SHARE = 0.3
"""The kernel gives up on a call that it cannot deliver in this part of a lease."""


def now() -> float:
    """Unlike the monotonic clock, it goes on while the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Lease:
    """The thread that writes to Redis renews it."""

    def __init__(self, seconds: float, holder: str, gained: Callable[[], object]) -> None:
        """`holder` is this server's address. `gained` is called on that thread."""
        self.seconds = seconds
        self.holder = holder
        self._gained = gained
        self._renewed_at = self._held_until = self._resigned_until = -math.inf
        self.was_ever_held = False

    @property
    def is_held(self) -> bool:
        return self._resigned_until < now() < self._held_until

    @property
    def may_send(self) -> bool:
        """What leaves now arrives while the lease is held, or never."""
        return self._resigned_until < now() < self._held_until - DELIVERY_SHARE * self.seconds

    @property
    def is_resigned(self) -> bool:
        return now() < self._resigned_until

    @property
    def is_due(self) -> bool:
        # A little early, so that a wait of one period never just misses it.
        period = _USABLE_SHARE * self.seconds / RENEWALS_PER_LEASE
        return self._renewed_at + period < now()

    @property
    def seconds_left(self) -> float:
        """Until a standby may take over."""
        return self._renewed_at + self.seconds - now()

    def resign(self) -> None:
        """Leave it to the standbys for one duration, and then take it up again if none has."""
        self._resigned_until = now() + self.seconds

    def renewed(self, sent_at: float) -> None:
        """Standbys count from when they saw the write, which is after it was sent."""
        previous, self._held_until = self._held_until, sent_at + _USABLE_SHARE * self.seconds
        self._renewed_at, self.was_ever_held = sent_at, True
        if now() >= previous - DELIVERY_SHARE * self.seconds:
            self._gained()

    def end(self) -> None:
        self._renewed_at = self._held_until = -math.inf

"""Holds the budget against what gRPC takes in before the server can judge it.

New connections, calls that wait for a slot and requests that are still arriving all cost memory
first. A client sees what is done about them as a delay, or as UNAVAILABLE, which it retries.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable

from gcs.memory.governor import Governor
from gcs.rpc.dispatch import Dispatcher
from gcs.rpc.door import Door
from gcs.rpc.options import OPEN_CALL_BYTES
from gcs.rpc.valve import Valve
from gcs.settings.quantities import format_size

log = logging.getLogger(__name__)

_MEASURES = ("pauses_in_accepting", "pauses_in_reading", "requests_cancelled", "connections_reset")
_FULL_SHARE = 0.98
_LARGE_REQUESTS_SHARE = 0.90
_LEAST_SURGE_SHARE = 0.01
_NEWCOMER_BYTES = 200 << 10  # Twice a connection with the calls that a returning client saved up.
_SMALL_CALL_WIRE_BYTES = 256
_TRICKLE_BYTES = 2 << 10
_QUIET_TURNS = 20
_AMPLE_ROOM_BYTES = 2 << 30
_FASTEST_BYTES_PER_SECOND = 4 << 30
_SECONDS_PER_HELD_CONNECTION = 3e-6  # About what a look at one takes, so calls get half the time.
_ROUND_SECONDS = 0.1
_LONGEST_SHUT_SECONDS = 1
_BUSY_PAUSE_SECONDS, _IDLE_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.01, 0.5


class SurgeGuard:
    def __init__(
        self,
        governor: Governor,
        read_rss: Callable[[], int],
        dispatcher: Dispatcher,
        door: Door,
        valve: Valve,
    ) -> None:
        self._governor = governor
        self._read_rss = read_rss
        self._dispatcher = dispatcher
        self._door = door
        self._valve = valve
        door.on_admit = valve.add_newcomer
        self._rss = self._usual_rss = read_rss()
        """The usual RSS is that of when the server last kept up with its calls, and what
        it has taken on since."""
        self._accounted = governor.accounted()
        self._received = (0, 0)
        self._growth = OPEN_CALL_BYTES / _SMALL_CALL_WIRE_BYTES
        """From bytes on the wire to calls in core, going by the latest requests."""
        self._rss_before_climb = self._rss
        """A steady climb while the server has no calls to serve is from requests that arrive."""
        self._calls_seen = 0
        self._was_behind = False
        self._quiet_turns = 0
        self._round_ends = self._last_admission = 0.0
        self._newcomers = 0.0
        """Connections whose first calls may not show in RSS yet."""
        self.counts = Counter(dict.fromkeys(_MEASURES, 0))
        self._logged: Counter[str] = Counter()

    def check(self, now: float) -> float:
        """Returns the seconds after which to check again."""
        before, self._rss = self._rss, self._read_rss()
        is_behind, has_grown = self._dispatcher.is_behind(), self._rss > before
        is_calm = not is_behind and not self._was_behind
        self._was_behind = is_behind
        if is_calm and not self._valve.is_closed:
            self._usual_rss = before
        self._usual_rss = min(self._usual_rss, self._rss)
        surge = self._rss - self._usual_rss
        if self._valve.is_closed:
            self._meter(is_behind)
            if has_grown and is_behind and surge > self._room // 4:
                self.counts["connections_reset"] += self._valve.reset_if_overrun(
                    spares_one=self._room > 0
                )
        elif is_behind and surge > max(self._room // 6, _LEAST_SURGE_SHARE * self._governor.budget):
            self.counts["pauses_in_reading"] += 1
            self._quiet_turns = 0
            self._valve.close()
        self._dispatcher.slots.fit_lanes(self._room)
        self._watch_climb(is_calm and has_grown and not self._valve.is_closed)
        if now >= self._round_ends:
            self._round_ends = now + _ROUND_SECONDS
            self._follow_work()
            self._pace_newcomers(now, is_calm)
        if self._valve.is_closed:
            return max(_BUSY_PAUSE_SECONDS, self._valve.held * _SECONDS_PER_HELD_CONNECTION)
        shortest = _BUSY_PAUSE_SECONDS if is_behind or has_grown else _IDLE_PAUSE_SECONDS
        seconds = (self._room - 4 * surge) / _FASTEST_BYTES_PER_SECOND
        return min(max(shortest, seconds), _LONGEST_PAUSE_SECONDS)

    def report(self) -> None:
        """Logs what was done since the last report."""
        if news := self.counts - self._logged:
            self._logged = self.counts.copy()
            log.warning(
                "Clients sent more at once than the MEMORY_BUDGET of %s has room for: %s.",
                format_size(self._governor.budget),
                ", ".join(f"{what.replace('_', ' ')} {count}" for what, count in news.items()),
            )

    @property
    def _room(self) -> int:
        """It leaves out the reserve, which fills in the time that we take to react."""
        return int(_FULL_SHARE * self._governor.usable) - self._rss

    def _follow_work(self) -> None:
        """Heavy work that goes on is no surge: it is in the accounts, or its requests are bulky."""
        governor = self._governor
        accounted = governor.accounted() - self._dispatcher.call_usage().bytes
        self._usual_rss += max(accounted - self._accounted, 0)
        self._accounted = accounted
        before, self._received = self._received, (governor.requests, governor.request_bytes)
        if requests := governor.requests - before[0]:
            on_wire = _SMALL_CALL_WIRE_BYTES + (governor.request_bytes - before[1]) / requests
            self._growth = (OPEN_CALL_BYTES + on_wire) / on_wire

    def _meter(self, is_behind: bool) -> None:
        """Clients take turns, the quiet ones first, until none is left waiting."""
        self._valve.close()
        if is_behind:
            size = _TRICKLE_BYTES
        else:
            size = int(max(self._room + self._rss - self._usual_rss, 0) / 4 / self._growth)
        still_waiting = self._valve.let_through(size, invite=not is_behind)
        if not is_behind:
            self._quiet_turns = 0 if still_waiting else self._quiet_turns + 1
        if self._quiet_turns > _QUIET_TURNS:
            self._valve.open()
            self._governor.release()

    def _watch_climb(self, is_climbing: bool) -> None:
        """Calls that were read meanwhile, or that now wait unread, explain their part of it."""
        seen = self._calls_seen
        self._calls_seen = self._governor.requests + self._dispatcher.slots.waiting
        explained = self._rss_before_climb + max(self._calls_seen - seen, 0) * OPEN_CALL_BYTES
        self._rss_before_climb = min(explained, self._rss) if is_climbing else self._rss
        climb = self._rss - self._rss_before_climb
        if climb > _LEAST_SURGE_SHARE * self._governor.budget:
            self._thin_out_large_requests(climb)

    def _thin_out_large_requests(self, climb: int) -> None:
        if self._rss > _LARGE_REQUESTS_SHARE * self._governor.usable:
            budget = self._governor.budget
            reason = f"MEMORY_BUDGET of {format_size(budget)} has room for one large request only."
            cancelled = self._dispatcher.cancel_arriving_requests(climb, reason)
            self.counts["requests_cancelled"] += cancelled

    def _pace_newcomers(self, now: float, is_calm: bool) -> None:
        admitted, was_delayed = self._door.take_counts()
        self._newcomers = self._newcomers * (0.5 if is_calm else 0.95) + admitted
        if was_delayed:
            self.counts["pauses_in_accepting"] += 1
        if admitted:
            self._last_admission = now
        # However full the server is, an operator can get in.
        least = 1 if now - self._last_admission > _LONGEST_SHUT_SECONDS else 0
        count = max(least, math.ceil(self._room / _NEWCOMER_BYTES - self._newcomers))
        self._door.allow(None if self._room > _AMPLE_ROOM_BYTES else count)

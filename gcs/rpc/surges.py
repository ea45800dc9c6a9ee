"""Holds the budget against what gRPC takes in before the server can judge it.

New connections, calls that wait for a slot and requests that are still arriving all cost memory
first. A client sees what is done about them as a delay, or as UNAVAILABLE, which it retries.
"""

import asyncio
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable

from gcs.memory.governor import Governor
from gcs.rpc.core import Core
from gcs.rpc.dispatch import Dispatcher
from gcs.rpc.door import Door
from gcs.rpc.gate import Gate
from gcs.rpc.metering import ReadMeter
from gcs.rpc.thinning import Thinning
from gcs.settings.quantities import format_size

log = logging.getLogger(__name__)

_FULL_SHARE = 0.98
_SAFE_ROOM_BYTES = 512 << 20
_SAFE_ROOM_MESSAGES = 3
_FASTEST_BYTES_PER_SECOND = 4 << 30
_SHORTEST_WATCH_SECONDS, _LONGEST_WATCH_SECONDS = 0.01, 1
_RETRY_SECONDS, _TIGHT_ROUND_SECONDS, _ROUND_SECONDS = 0.001, 0.1, 0.5
_NEWCOMER_BYTES = 64 << 10  # A connection with its first read buffer, twice over.
_LONGEST_SHUT_SECONDS = 1


class SurgeGuard:
    def __init__(
        self,
        governor: Governor,
        read_rss: Callable[[], int],
        transport: Core,
        dispatcher: Dispatcher,
        door: Door,
        gate: Gate,
    ) -> None:
        self._governor = governor
        self._read_rss = read_rss
        self._slots = dispatcher.slots
        self._door = door
        self._gate = gate
        self._meter = ReadMeter(gate, transport, dispatcher.slots)
        self._thinning = Thinning(gate, dispatcher, governor, self._room)
        self._is_tight = False
        self._retry: asyncio.TimerHandle | None = None
        self._last_admission = 0.0
        self._newcomers = 0.0
        """Connections that may not show in RSS yet."""
        self._pauses_in_accepting = 0
        self._logged: Counter[str] = Counter()

    @property
    def counts(self) -> Counter[str]:
        return Counter(
            pauses_in_accepting=self._pauses_in_accepting,
            pauses_in_reading=self._meter.pauses,
            requests_cancelled=self._thinning.cancelled,
        )

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        if not self._gate.works:
            log.warning(
                "Reads cannot be metered with this kernel or build of grpcio, so a burst of calls "
                "can take the server past its MEMORY_BUDGET."
            )
        self._loop = loop
        self._gate.on_spent = lambda: loop.call_soon_threadsafe(self._let_more_in)
        self._watch_room()
        # The loop may be stalled just when calls pile up.
        threading.Thread(target=self._keep_watching, name="surges", daemon=True).start()
        self._round()

    def _watch_room(self) -> float:
        """Metering costs CPU, so it waits until it is needed. Returns when to look again."""
        safe_room = _SAFE_ROOM_BYTES + _SAFE_ROOM_MESSAGES * self._slots.largest_message
        margin = self._room() - safe_room
        self._is_tight = margin < 0
        self._gate.use(self._is_tight)
        seconds = _LONGEST_WATCH_SECONDS if self._is_tight else margin / _FASTEST_BYTES_PER_SECOND
        return min(max(_SHORTEST_WATCH_SECONDS, seconds), _LONGEST_WATCH_SECONDS)

    def _check(self, now: float) -> None:
        self._governor.notice(self._read_rss())
        self._thinning.mark_if_due(now)
        room = self._room()
        self._slots.fit_lanes(room)
        self._meter.grant_if_due(now, room)

    def report(self) -> None:
        """Logs what was done since the last report."""
        if news := self.counts - self._logged:
            self._logged = self.counts
            log.warning(
                "Clients sent more at once than the MEMORY_BUDGET of %s has room for: %s.",
                format_size(self._governor.budget),
                ", ".join(f"{what.replace('_', ' ')} {count}" for what, count in news.items()),
            )

    def _room(self) -> int:
        return int(_FULL_SHARE * self._governor.usable) - self._read_rss()

    def _keep_watching(self) -> None:
        while True:
            time.sleep(self._watch_room())
            self._meter.grant_if_loop_is_stalled(time.monotonic(), self._room())

    def _round(self) -> None:
        seconds = _TIGHT_ROUND_SECONDS if self._is_tight else _ROUND_SECONDS
        self._loop.call_later(seconds, self._round)
        self._let_more_in()
        self._pace_newcomers(time.monotonic())

    def _let_more_in(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._check(time.monotonic())
        if self._gate.is_holding:
            self._retry = self._loop.call_later(_RETRY_SECONDS, self._let_more_in)

    def _pace_newcomers(self, now: float) -> None:
        admitted, was_delayed = self._door.take_counts()
        self._newcomers = self._newcomers / 2 + admitted
        self._pauses_in_accepting += was_delayed
        if admitted:
            self._last_admission = now
        # However full the server is, an operator can get in.
        least = 1 if now - self._last_admission > _LONGEST_SHUT_SECONDS else 0
        count = max(least, math.ceil(self._room() / _NEWCOMER_BYTES - self._newcomers))
        self._door.allow(count if self._is_tight else None)

"""What the server notes about itself on every tick: its lag, and now and then its memory."""

from collections import deque

from gcs.base.json_types import Json
from gcs.base.latency import Latency
from gcs.base.ledger import Ledger
from gcs.base.log import logging_failure
from gcs.diagnostics.disk_scan import last_row_ids
from gcs.diagnostics.history import SAMPLE_SECONDS, History
from gcs.memory.governor import Governor
from gcs.ports.clock import TICK_SECONDS, Clock
from gcs.storage.sqlite_store import SqliteStore
from gcs.storage.storage import Storage

RAM_PREFIX, ROW_ID_PREFIX = "ram:", "row_id:"


class Sampler:
    def __init__(
        self, clock: Clock, ledger: Ledger, governor: Governor, storage: Storage, store: SqliteStore
    ) -> None:
        self._clock = clock
        self._ledger = ledger
        self._governor = governor
        self._storage = storage
        self._store = store
        self._history = History()
        self.lag = Latency()
        self._lags_of_last_minute: deque[float] = deque([0.0], maxlen=round(60 / TICK_SECONDS))
        self.baseline_bytes = 0
        """What was resident at the start and in no account: Python, gRPC and our code."""
        self._ticks = 0
        ledger.open("memory_history", self._history.usage)

    def start(self) -> None:
        self._governor.check()
        self.baseline_bytes = self._governor.rss - self._ledger.total()
        self._sample()

    def tick(self, lag: float) -> None:
        self.lag.add(lag)
        self._lags_of_last_minute.append(lag)
        self._ticks += 1
        if self._ticks % round(SAMPLE_SECONDS / TICK_SECONDS) == 0:
            self._sample()

    def status(self) -> Json:
        return {
            "loop_lag_seconds": self._lags_of_last_minute[-1],
            "worst_loop_lag_seconds": max(self._lags_of_last_minute),
        }

    def series(self, seconds: float) -> dict[str, list[int]]:
        """Each figure over the last seconds, beside `time_ms`. The last values are those of now."""
        now_ms = self._clock.now_ms()
        past = self._history.since(now_ms - int(1000 * seconds))
        unknown = [0] * len(past["time_ms"])
        now = {"time_ms": now_ms} | self._figures()
        return {name: [*past.get(name, unknown), value] for name, value in now.items()}

    def _figures(self) -> dict[str, int]:
        row_ids = last_row_ids(self._store)
        return {
            "rss": self._governor.rss,
            "disk": self._storage.disk_bytes(),
            **{RAM_PREFIX + name: usage.bytes for name, usage in self._ledger.usage().items()},
            **{ROW_ID_PREFIX + table: row_id for table, row_id in row_ids.items()},
        }

    @logging_failure("sample the memory")
    def _sample(self) -> None:
        self._history.add(self._clock.now_ms(), self._figures())

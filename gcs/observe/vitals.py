"""What the server notes about itself on every tick."""

from collections import deque
from typing import TYPE_CHECKING

from gcs.observe.disk_scan import last_row_ids
from gcs.observe.history import SAMPLE_SECONDS, History
from gcs.observe.latency import Latency
from gcs.observe.log import logging_failure
from gcs.runtime.clock import TICK_SECONDS

if TYPE_CHECKING:
    from gcs.runtime.app import App

RAM_PREFIX, ROW_ID_PREFIX = "ram:", "row_id:"


class Vitals:
    def __init__(self, app: "App") -> None:
        self._app = app
        self.history = History()
        self.lag = Latency()
        self.lags_of_last_minute: deque[float] = deque(maxlen=round(60 / TICK_SECONDS))
        self.baseline_bytes = 0
        """What was resident at the start and in no account: Python, gRPC and our code."""
        self._ticks = 0
        app.env.ledger.open("memory_history", self.history.usage)

    def start(self) -> None:
        self._app.governor.check()
        accounted = sum(usage.bytes for usage in self._app.env.ledger.usage().values())
        self.baseline_bytes = self._app.governor.rss - accounted
        self._sample()
        self._app.clock.on_tick.append(self._tick)

    def figures(self) -> dict[str, int]:
        app = self._app
        return {
            "rss": app.governor.rss,
            "disk": app.storage.disk.size(),
            **{RAM_PREFIX + name: usage.bytes for name, usage in app.env.ledger.usage().items()},
            **{
                ROW_ID_PREFIX + table: row_id
                for table, row_id in last_row_ids(app.storage.store).items()
            },
        }

    def _tick(self) -> None:
        self.lag.add(self._app.clock.lag)
        self.lags_of_last_minute.append(self._app.clock.lag)
        self._ticks += 1
        if self._ticks % round(SAMPLE_SECONDS / TICK_SECONDS) == 0:
            self._sample()

    @logging_failure("sample the memory")
    def _sample(self) -> None:
        self.history.add(self._app.clock.now_ms(), self.figures())

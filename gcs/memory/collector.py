"""Decides when Python looks for reference cycles, since that holds the loop.

The server's records form no cycles, so they are freed by their counts. A full collection, whose
pause grows with the cluster, is kept for when memory goes missing from the accounts.
"""

import gc
import logging

log = logging.getLogger(__name__)

_NEVER = 2**31 - 1
_THRESHOLDS = 3000, _NEVER, _NEVER
_LEAST_MISSING_BYTES = 16 << 20
_BUDGET_SHARE = 0.2
_CHECKS_TO_STAY_MISSING = 60  # What a burst uses in passing is back by then.
_OBJECTS_WORTH_A_LINE = 1000


class Collector:
    def __init__(self) -> None:
        self._unexplained_at_start: int | None = None
        self._usual_unexplained = self._checks_missing = 0

    def start(self) -> None:
        """Call once the cluster is loaded."""
        gc.set_threshold(*_THRESHOLDS)
        gc.freeze()
        gc.enable()

    def collect_young(self) -> None:
        """Call often. Python counts objects made less objects freed, so under a steady load the
        young generation grows without ever reaching its threshold."""
        gc.collect(0)

    def check(self, rss: int, accounted: int, budget: int) -> None:
        """Call about once a second."""
        unexplained = rss - accounted
        if self._unexplained_at_start is None:
            self._unexplained_at_start = unexplained
        usual = max(self._unexplained_at_start, min(self._usual_unexplained, unexplained))
        allowed = max(_LEAST_MISSING_BYTES, min(accounted, _BUDGET_SHARE * budget))
        self._checks_missing = self._checks_missing + 1 if unexplained - usual > allowed else 0
        if self._checks_missing >= _CHECKS_TO_STAY_MISSING:
            usual, self._checks_missing = unexplained, 0
            if (freed := gc.collect()) >= _OBJECTS_WORTH_A_LINE:
                log.info("A full collection freed %d objects that were in cycles.", freed)
        self._usual_unexplained = usual

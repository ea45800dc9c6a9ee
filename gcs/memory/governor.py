"""Keeps what the server holds under the budget, at three levels of it.

At the first it gives up caches, old logs and old task events, in that order. At the second it
refuses new work. At the third it delays what may not be refused but takes much memory.
"""

import logging
from collections.abc import Callable

from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.base.quantities import format_size

log = logging.getLogger(__name__)

_SHED_SHARE = 0.70
_REFUSE_SHARE = 0.75
_DELAY_SHARE = 0.85
# Freed memory that the allocator cannot hand back is still there for new work, but not all of it.
_REUSABLE_SHARE = 0.6
_CHECKS_PER_BUDGET = 256
_LEAST_CALL_BYTES = 16 << 10
_RELEASE_AFTER_BYTES = 2 << 20
_DRIFT_BYTES = 1 << 20

_SHED_ORDER = ("log_messages", "task_events")


class Governor:
    def __init__(
        self,
        budget: int,
        ledger: Ledger,
        read_rss: Callable[[], int],
        release_caches: Callable[[bool], object],
        on_near_budget: Callable[[], object],
    ) -> None:
        """`release_caches` is told whether memory is near the budget. `on_near_budget` is called
        when it gets there, before anything is shed."""
        self.budget = budget
        self._spare_bytes = budget // 100
        """As much as may stay resident for nothing."""
        self._ledger = ledger
        self._read_rss = read_rss
        self._release_caches = release_caches
        self._on_near_budget = on_near_budget
        self.rss = self._in_use = self._rss_after_release = read_rss()
        self._high_water: tuple[int, int] | None = None
        """RSS at its highest since it neared the budget, and the accounted bytes at that time."""
        self._usual_unexplained = self.rss - ledger.total()
        self._unchecked_bytes = 0
        self._holder = ""
        self.is_near_budget = False
        self.is_refusing = False
        self.refusals = self.shed_bytes = 0

    def status(self) -> Json:
        return {
            "rss_bytes": self.rss,
            "budget_bytes": self.budget,
            "shed_bytes": self.shed_bytes,
            "is_near_budget": self.is_near_budget,
            "is_refusing": self.is_refusing,
            "refusals": self.refusals,
        }

    def received(self, size: int) -> None:
        """A request arrived. A flood must not outrun the periodic check."""
        self._unchecked_bytes += size + _LEAST_CALL_BYTES
        if self._unchecked_bytes * _CHECKS_PER_BUDGET > self.budget:
            self.check()

    def check(self) -> None:
        self._unchecked_bytes = 0
        self._measure()
        was_near_budget, self.is_near_budget = (
            self.is_near_budget,
            self._in_use > _SHED_SHARE * self.budget,
        )
        if self.is_near_budget and not was_near_budget:
            self._on_near_budget()
        if self.rss - self._rss_after_release > self._spare_bytes:
            self.release()
        if self.is_near_budget:
            self._shed()
        was_refusing = self.is_refusing
        self.is_refusing = (
            self._in_use > (_SHED_SHARE if was_refusing else _REFUSE_SHARE) * self.budget
        )
        if self.is_refusing and not was_refusing:
            self._holder = ""
            log.warning("Refusing new work. %s", self._explain())
        elif was_refusing and not self.is_refusing:
            log.info("Taking new work again: %s is in use.", format_size(self._in_use))

    def tick(self) -> None:
        """Call about once a second: hands back what was freed, or only used in passing.

        gRPC frees a burst's memory with no sign in RSS, so this goes on while more than usual is
        unexplained. What stays so becomes the usual.
        """
        self._holder = ""
        accounted = self._ledger.total()
        if self.rss - accounted > self._usual_unexplained + _RELEASE_AFTER_BYTES:
            self.release()
        self._usual_unexplained = min(self.rss - accounted, self._usual_unexplained + _DRIFT_BYTES)

    def release(self) -> None:
        self._release_caches(self.is_near_budget)
        self._measure()
        self._rss_after_release = self.rss

    def refusal(self, size: int) -> str | None:
        """`size` is the most that the work takes at any moment."""
        if not self.is_refusing and self._in_use + size <= _DELAY_SHARE * self.budget:
            return None
        self.refusals += 1
        return f"The Ray control store (lean-gcs) refuses new work. {self._explain()}"

    def delay(self, size: int = 0) -> str | None:
        """Why something that is never refused must wait for `size` more bytes, if it must."""
        if size:
            self._measure()
        return self._explain() if self._in_use + size > _DELAY_SHARE * self.budget else None

    def overrun(self, size: int = 0) -> str | None:
        """The same for what may use all of the budget: it is freed at once, or it is what an
        operator needs in order to end the work that holds the memory."""
        if size:
            self._measure()
            if self.rss + size > self.budget:
                self.release()
        return self._explain() if self._in_use + size > self.budget else None

    def _measure(self) -> None:
        self.rss = self._in_use = rss = self._read_rss()
        if rss <= _SHED_SHARE * self.budget:
            self._high_water = None
            return
        accounted = self._ledger.total()
        if self._high_water is None or rss > self._high_water[0]:
            self._high_water = rss, accounted
        highest_rss, accounted_then = self._high_water
        reusable = int(_REUSABLE_SHARE * (accounted_then - accounted)) - (highest_rss - rss)
        if reusable > 0 and rss < _DELAY_SHARE * self.budget:
            self._in_use = rss - reusable

    def _shed(self) -> None:
        for account in _SHED_ORDER:
            if (excess := self._in_use - int(_SHED_SHARE * self.budget)) <= 0:
                return
            if freed := self._ledger.shed(account, excess + self.budget // 50):
                self.shed_bytes += freed
                self._measure()

    def _explain(self) -> str:
        # Finding the job walks a table, so a flood of refusals shares one answer.
        self._holder = self._holder or self._largest_holder()
        return (
            f"It holds {format_size(self.rss)} of its MEMORY_BUDGET of "
            f"{format_size(self.budget)}, of which {_REFUSE_SHARE:.0%} is open to new work. "
            f"The largest holder is {self._holder}. End some work, or raise the budget."
        )

    def _largest_holder(self) -> str:
        name, usage = max(self._ledger.usage().items(), key=lambda item: item[1].bytes)
        text = f"{name} ({usage.entries} entries, {format_size(usage.bytes)})"
        for job_id, size in self._ledger.by_job(name).most_common(1):
            text += f", of which job {job_id.hex()} has {format_size(size)}"
        return text

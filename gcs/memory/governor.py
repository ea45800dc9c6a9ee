"""Keeps what the server holds under the budget, at three levels of it.

At the first it gives up caches, old logs and old task events, in that order. At the second it
refuses new work. At the third it delays what may not be refused but takes much memory. A job
that holds little is spared the last two, so that a large one cannot lock the others out.
"""

import logging
from collections.abc import Callable

from gcs.base.holdings import RAM, Account
from gcs.base.json_types import Json
from gcs.base.ledger import Ledger
from gcs.base.quantities import format_size

log = logging.getLogger(__name__)

_SHED_SHARE = 0.70
_REFUSE_SHARE = 0.75
_DELAY_SHARE = 0.85
_SMALL_JOBS_SHARE = 0.95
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
        self._most_held: int | None = None
        """By any job. Like `_holder`, it is looked up at most once a tick."""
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
        if self.rss - self._rss_after_release > self.budget // 100:
            self.release()
        if self.is_near_budget:
            self._shed()
        was_refusing = self.is_refusing
        self.is_refusing = (
            self._in_use > (_SHED_SHARE if was_refusing else _REFUSE_SHARE) * self.budget
        )
        if self.is_refusing and not was_refusing:
            self._holder, self._most_held = "", None
            log.warning("Refusing new work. %s", self._explain())
        elif was_refusing and not self.is_refusing:
            log.info("Taking new work again: %s is in use.", format_size(self._in_use))

    def tick(self) -> None:
        """Call about once a second: hands back what was freed, or only used in passing.

        gRPC frees a burst's memory with no sign in RSS, so this goes on while more than usual is
        unexplained. What stays so becomes the usual.
        """
        self._holder, self._most_held = "", None
        accounted = self._ledger.total()
        if self.rss - accounted > self._usual_unexplained + _RELEASE_AFTER_BYTES:
            self.release()
        self._usual_unexplained = min(self.rss - accounted, self._usual_unexplained + _DRIFT_BYTES)

    def release(self) -> None:
        self._release_caches(self.is_near_budget)
        self._measure()
        self._rss_after_release = self.rss

    def refusal(self, size: int, job_id: bytes = b"") -> str | None:
        """`size` is the most that the work takes at any moment."""
        if not self.is_refusing and self._in_use + size <= _DELAY_SHARE * self.budget:
            return None
        if self._is_small(job_id, size):
            return None
        self.refusals += 1
        return f"The Ray control store (lean-gcs) refuses new work. {self._explain()}"

    def delay(self, size: int = 0, job_id: bytes = b"") -> str | None:
        """Why something that is never refused must wait for `size` more bytes, if it must."""
        if size:
            self._measure()
        has_room = self._in_use + size <= _DELAY_SHARE * self.budget
        return None if has_room or (job_id and self._is_small(job_id, size)) else self._explain()

    def overrun(self, size: int = 0) -> str | None:
        """The same for what may use all of the budget: it is freed at once, or it is what an
        operator needs in order to end the work that holds the memory."""
        if size:
            self._measure()
            if self.rss + size > self.budget:
                self.release()
        return self._explain() if self._in_use + size > self.budget else None

    def _is_small(self, job_id: bytes, size: int) -> bool:
        """It would hold at most half as much as the largest job, and half of the room left."""
        holdings = self._ledger.holdings
        if self._most_held is None:
            self._most_held = max((each.ram_bytes for each in holdings.jobs.values()), default=0)
        room = _SMALL_JOBS_SHARE * self.budget - self._in_use
        return 2 * (holdings.of_job(job_id).ram_bytes + size) < min(self._most_held, room)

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
        # Finding the job looks at every job, so a flood of refusals shares one answer.
        self._holder = self._holder or self._largest_holder()
        return (
            f"It holds {format_size(self.rss)} of its MEMORY_BUDGET of "
            f"{format_size(self.budget)}, of which {_REFUSE_SHARE:.0%} is open to new work. "
            f"The largest holder is {self._holder}. End some work (`gcs evict`), or raise the "
            "budget (`gcs settings set`)."
        )

    def _largest_holder(self) -> str:
        name, usage = max(self._ledger.usage().items(), key=lambda item: item[1].bytes)
        text = f"{name} ({usage.entries} entries, {format_size(usage.bytes)})"
        account, jobs = Account(RAM, name), self._ledger.holdings.jobs
        shares = ((holder.get(account).bytes, job_id) for job_id, holder in jobs.items())
        size, job_id = max(shares, default=(0, b""))
        if size:
            text += f", of which job {job_id.hex()} has {format_size(size)}"
        return text

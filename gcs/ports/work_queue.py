"""Named queues of keys. The handler looks at a key's current state, so repeats fold into one."""

from collections import OrderedDict
from collections.abc import Callable

from gcs.base.json_types import Json
from gcs.base.ledger import Usage
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment

_ITEM_BYTES = 200
_SECONDS_PER_STEP = 0.005


class Work:
    """One turn of one key. Whichever of `finish` and `retry` comes first ends it."""

    __slots__ = ("_queue", "ended", "key", "started")

    def __init__(self, queue: "WorkQueue", key: bytes, started: float) -> None:
        self._queue = queue
        self.key = key
        self.started = started
        self.ended = False

    def finish(self, *, keep_backoff: bool = False) -> None:
        """`keep_backoff` is for a turn that only prepared the next try."""
        self._queue.end(self, failed=False, keep_backoff=keep_backoff)

    def retry(self) -> None:
        self._queue.end(self, failed=True)


class WorkQueue:
    def __init__(
        self,
        env: Environment,
        name: str,
        concurrency: Callable[[], int],
        handler: Callable[[Work], object],
        backoff: tuple[float, float, float] = (0.1, 1.0, 1.5),
        slow_after: float = 1.0,
    ) -> None:
        """Work that takes longer than `slow_after` seconds goes on without counting against
        `concurrency`: a frozen node or a lease that waits for room must not block the rest.
        `backoff` is the first delay, the longest, and the factor between delays."""
        self._clock = env.clock
        self.name = name
        self._concurrency = concurrency
        self._handler = handler
        self._backoff = backoff
        self._slow_after = slow_after
        self._ready: OrderedDict[bytes, float] = OrderedDict()
        self._running: dict[bytes, Work] = {}
        self._again: set[bytes] = set()
        self._backing_off: dict[bytes, Cancellable] = {}
        self._failures: dict[bytes, int] = {}
        self._pump_requested = False
        self._slow_timer: Cancellable | None = None
        self.adds = self.retries = self.started = 0
        self.wait_seconds = self.work_seconds = 0.0
        env.ledger.open(f"{name}_queue", lambda: Usage(self.depth, self.depth * _ITEM_BYTES))
        env.ledger.keep_compact(self._ready, self._again, self._backing_off, self._failures)

    @property
    def depth(self) -> int:
        return len(self._ready) + len(self._running) + len(self._backing_off)

    def status(self) -> Json:
        return {
            "depth": self.depth,
            "concurrency": self._concurrency(),
            "adds": self.adds,
            "retries": self.retries,
            "started": self.started,
            "wait_seconds": self.wait_seconds,
            "work_seconds": self.work_seconds,
        }

    def add(self, key: bytes) -> None:
        self.adds += 1
        self._enqueue(key)

    def forget(self, key: bytes) -> None:
        """The thing behind the key is gone."""
        self._ready.pop(key, None)
        self._again.discard(key)
        self._failures.pop(key, None)
        if timer := self._backing_off.pop(key, None):
            timer.cancel()

    def end(self, work: Work, *, failed: bool, keep_backoff: bool = False) -> None:
        if work.ended:
            return
        work.ended = True
        key = work.key
        self._stop_counting(work)
        if not failed:
            if not keep_backoff:
                self._failures.pop(key, None)
        elif key not in self._backing_off and key not in self._ready:
            self.retries += 1
            failures = self._failures[key] = self._failures.get(key, 0) + 1
            first, longest, factor = self._backoff
            delay = min(longest, first * min(factor, 1000) ** min(failures - 1, 50))
            self._backing_off[key] = self._clock.call_later(delay, lambda: self._enqueue(key))

    def _enqueue(self, key: bytes) -> None:
        if timer := self._backing_off.pop(key, None):
            timer.cancel()
        if key in self._running:
            self._again.add(key)
        elif key not in self._ready:
            self._ready[key] = self._clock.monotonic()
            self._request_pump()

    def _stop_counting(self, work: Work) -> None:
        if self._running.get(work.key) is not work:
            return
        del self._running[work.key]
        self.work_seconds += self._clock.monotonic() - work.started
        if work.key in self._again:
            self._again.remove(work.key)
            self._enqueue(work.key)
        if self._ready:
            self._request_pump()

    def _request_pump(self) -> None:
        if not self._pump_requested:
            self._pump_requested = True
            self._clock.call_later(0, self._pump)

    def _pump(self) -> None:
        self._pump_requested = False
        now = self._clock.monotonic()
        for _ in range(self._concurrency() - len(self._running)):
            if not self._ready:
                break
            key, added = self._ready.popitem(last=False)
            self.started += 1
            self.wait_seconds += now - added
            work = self._running[key] = Work(self, key, now)
            self._handler(work)
            if self._ready and self._clock.monotonic() - now > _SECONDS_PER_STEP:
                self._request_pump()
                break
        if self._running and self._slow_timer is None:
            self._slow_timer = self._clock.call_later(self._slow_after, self._stop_waiting_for_slow)

    def _stop_waiting_for_slow(self) -> None:
        self._slow_timer = None
        oldest_counted = self._clock.monotonic() - self._slow_after * 0.9
        for work in [each for each in self._running.values() if each.started <= oldest_counted]:
            self._stop_counting(work)
        self._request_pump()

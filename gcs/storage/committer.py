"""The one place that orders saving and sending: commit, then let out what the step produced."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Protocol

from gcs.base.latency import Latency
from gcs.ports.outbox import Effect
from gcs.ports.peers import CallKind
from gcs.ports.store import Table
from gcs.storage.lease import Lease
from gcs.storage.sqlite_store import Change, SqliteStore


class Mirror(Protocol):
    """A second store, which must have a commit too before it is acknowledged."""

    def submit(self, changes: list[Change], saved: Callable[[], None]) -> bool:
        """False if none of the changes is for it. Otherwise `saved` is called later, in order."""


class Committer:
    """The store must call `schedule` at the first change of each transaction."""

    def __init__(
        self,
        store: SqliteStore,
        call_soon: Callable[[Effect], object],
        mirror: Mirror | None = None,
        lease: Lease | None = None,
    ) -> None:
        self._store = store
        self._call_soon = call_soon
        self._scheduled = False
        self._effects: list[Effect] = []
        self._calls: list[Effect] = []
        self._answers: list[Effect] = []
        self._unmirrored: deque[list[Effect]] = deque()
        self._mirror = mirror
        self._lease = lease
        self._unleased: deque[Effect] = deque()
        self._unmirrored_writes: deque[tuple[float, list[Latency]]] = deque()
        self.write_times = defaultdict[tuple[Table, bool], Latency](Latency)
        """By table, and by whether it is a delete: from a commit's start until it is complete."""
        self.commits = 0
        self.held = 0
        """Replies, calls and publications that wait for the mirror, or for the lease."""

    @property
    def has_mirror(self) -> bool:
        return self._mirror is not None

    @property
    def is_in_charge(self) -> bool:
        return self._lease is None or self._lease.may_send

    def count_changes(self) -> int:
        return len(self._store.changes)

    def after_commit(self, effect: Effect) -> None:
        self._effects.append(effect)
        if not self._scheduled:
            self.schedule()

    def hold_call(self, kind: CallKind, start: Effect) -> None:
        """Calls follow their step's replies: they take longer, and a client may be blocked."""
        (self._answers if kind is CallKind.PROBE else self._calls).append(start)
        if not self._scheduled:
            self.schedule()

    def after_local_commit(self, effect: Effect) -> None:
        """For reads, which go on while the mirror is down."""
        self._answers.append(effect)
        if not self._scheduled:
            self.schedule()

    def schedule(self) -> None:
        if not self._scheduled:
            self._scheduled = True
            self._call_soon(self._scheduled_flush)

    def flush(self) -> None:
        effects, answers = self._effects + self._calls, self._answers
        self._effects, self._calls, self._answers = [], [], []
        started = time.monotonic()
        if changes := self._store.commit():
            self.commits += 1
            writes = [self.write_times[each.table, each.row is None] for each in changes]
            if self._mirror and self._mirror.submit(changes, self._mirrored):
                self._unmirrored.append([])
                self._unmirrored_writes.append((started, writes))
            else:
                _record(started, writes)
        if self._unmirrored:
            self._unmirrored[-1] += effects
            self.held += len(effects)
        else:
            self._release(effects)
        _perform(answers)

    def _mirrored(self) -> None:
        _record(*self._unmirrored_writes.popleft())
        effects = self._unmirrored.popleft()
        self.held -= len(effects)
        self._release(effects)

    def _release(self, effects: list[Effect]) -> None:
        if (lease := self._lease) is None:
            _perform(effects)
            return
        self._unleased += effects
        self.held += len(effects)
        while self._unleased and lease.may_send:  # The process may freeze between any two.
            self.held -= 1
            self._unleased.popleft()()

    def _scheduled_flush(self) -> None:
        self._scheduled = False
        self.flush()


def _record(started: float, writes: list[Latency]) -> None:
    seconds = time.monotonic() - started
    for latency in writes:
        latency.add(seconds)


def _perform(effects: list[Effect]) -> None:
    for effect in effects:
        effect()

"""Holds back actors and groups whose resources would pass a quota.

What waits here has reached no raylet and no queue, so it blocks nobody and no autoscaler sees it.
What has passed counts until it ends, also while it waits for a node or restarts.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeVar

from gcs.base import ids
from gcs.base.holdings import RESOURCE, Account
from gcs.base.ledger import Usage
from gcs.cluster.quotas.quotas import Quotas
from gcs.placement.shapes import Shape
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

_WAITER_BYTES, _LINE_BYTES = 200, 400


class Claimant(Protocol):
    id: bytes
    shape: Shape
    holds_quota: bool


C = TypeVar("C", bound=Claimant)
_Line = tuple[bytes, Shape]
"""Those of one job and shape fit, or do not fit, alike."""


class ResourceGate:
    def __init__(self, env: Environment, quotas: Quotas) -> None:
        self._env = env
        self._quotas = quotas
        self._lines: dict[_Line, OrderedDict[Claimant, Callable[[Any], object]]] = {}
        self.waiting = 0
        self._is_pass_wanted = self._is_passing = False
        env.ledger.open("waiting_for_quota", self._usage)

    def enter(self, claimant: C, admitted_later: Callable[[C], object]) -> bool:
        """False if it has to wait."""
        if claimant.holds_quota or not claimant.shape:
            return True
        line = _line_of(claimant)
        if line not in self._lines and not self._quotas.shortage(*line):
            self.hold(claimant)
            return True
        waiters = self._lines.setdefault(line, OrderedDict())
        if claimant not in waiters:
            self.waiting += 1
            self._env.journal.note(claimant.id, "waiting for a quota")
        waiters[claimant] = admitted_later
        return False

    def hold(self, claimant: Claimant) -> None:
        """Whatever the quota: it has its resources already."""
        claimant.holds_quota = True
        self._charge(_line_of(claimant), 1)

    def hold_all(self, claimants: Collection[Claimant]) -> None:
        for claimant in claimants:
            claimant.holds_quota = True
        for line, count in Counter(map(_line_of, claimants)).items():
            self._charge(line, count)

    def leave(self, claimant: Claimant) -> None:
        if claimant.holds_quota:
            claimant.holds_quota = False
            self._charge(_line_of(claimant), -1)
            self.reconsider()
        elif claimant in self._lines.get(_line_of(claimant), ()):
            self._stop_waiting(claimant)

    def why_waiting(self, claimant: Claimant) -> str | None:
        if claimant not in self._lines.get(line := _line_of(claimant), ()):
            return None
        return self._quotas.shortage(*line) or "there has been room since a moment ago"

    def reconsider(self) -> None:
        """A quota, or what is held under it, has changed."""
        if self._lines:
            self._is_pass_wanted = True
            if not self._is_passing:
                self._is_passing = True
                self._env.clock.call_later(0, lambda: self._env.resumable.run(self._passes()))

    def _passes(self) -> Steps:
        while self._is_pass_wanted:
            self._is_pass_wanted = False
            for line in list(self._lines):
                while line in self._lines and not self._quotas.shortage(*line):
                    claimant = next(iter(self._lines[line]))
                    admitted = self._stop_waiting(claimant)
                    self.hold(claimant)
                    admitted(claimant)
                    yield
                yield
        self._is_passing = False

    def _stop_waiting(self, claimant: Claimant) -> Callable[[Any], object]:
        waiters = self._lines[line := _line_of(claimant)]
        admitted = waiters.pop(claimant)
        self.waiting -= 1
        if not waiters:
            del self._lines[line]
        return admitted

    def _charge(self, line: _Line, count: int) -> None:
        job_id, shape = line
        for name, amount in shape:
            self._env.holdings.charge(job_id, Account(RESOURCE, name), count, count * amount)

    def _usage(self) -> Usage:
        return Usage(self.waiting, self.waiting * _WAITER_BYTES + len(self._lines) * _LINE_BYTES)


def _line_of(claimant: Claimant) -> _Line:
    return ids.job_of(claimant.id), claimant.shape

"""Reports that an actor is out of scope, which overtook its registration. An owner sends one only
once, so it is kept until the actor arrives."""

from gcs.base import ids
from gcs.base.ledger import Usage
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.store import Table

_PREFIX = b"out_of_scope/"
_KEEP_SECONDS = 120
"""Twice as long as Ray's clients go on trying to reach us."""
_MAX_REPORTS = 50_000
_REPORT_BYTES = 150


class EarlyReports:
    def __init__(self, env: Environment) -> None:
        self._env = env
        self._received_at: dict[bytes, float] = {}
        env.ledger.open("early_actor_reports", self._usage)

    def load(self) -> None:
        for key in self._env.store.keys(Table.META, _PREFIX):
            self._received_at[key.removeprefix(_PREFIX)] = self._env.clock.monotonic()

    def add(self, actor_id: bytes) -> None:
        if len(actor_id) == ids.ACTOR and len(self._received_at) < _MAX_REPORTS:
            self._received_at.setdefault(actor_id, self._env.clock.monotonic())
            self._env.store.put(Table.META, _PREFIX + actor_id, b"")

    def take(self, actor_id: bytes) -> bool:
        if self._received_at.pop(actor_id, None) is None:
            return False
        self._env.store.delete(Table.META, _PREFIX + actor_id)
        return True

    def sweep(self) -> Steps:
        cutoff = self._env.clock.monotonic() - _KEEP_SECONDS
        for actor_id in [key for key, moment in self._received_at.items() if moment < cutoff]:
            self.take(actor_id)
            yield

    def _usage(self) -> Usage:
        return Usage(len(self._received_at), len(self._received_at) * _REPORT_BYTES)

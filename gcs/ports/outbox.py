"""Holds back what a step sends until the rows that the step wrote are committed."""

from collections.abc import Callable
from typing import Protocol

from gcs.ports.peers import CallKind

Effect = Callable[[], object]


class Outbox(Protocol):
    @property
    def has_mirror(self) -> bool:
        """A commit is complete only once a second store, Redis, has it too."""

    @property
    def is_in_charge(self) -> bool:
        """False while a standby may be about to take over. Then only probes and reads go out."""

    def count_changes(self) -> int:
        """Of the open transaction."""

    def after_commit(self, effect: Effect) -> None: ...
    def after_local_commit(self, effect: Effect) -> None:
        """For what acknowledges no write, and so goes on while the mirror is down."""

    def hold_call(self, kind: CallKind, start: Effect) -> None: ...
    def flush(self) -> None:
        """Only between steps: commit, and let out what is due."""

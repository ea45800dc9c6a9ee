"""Which table or buffer holds how much memory."""

from collections.abc import Callable

from gcs.base.holdings import Holdings, Usage
from gcs.base.sparse import Index, rebuild_if_sparse

__all__ = ["ALLOCATOR_ROUNDING", "Ledger", "Usage"]

ALLOCATOR_ROUNDING = 1.125
"""What a block of any size takes on average: size classes are up to a quarter apart."""

Shedder = Callable[[int], int]
"""Asked to free that many bytes; returns how many it did."""


class Ledger:
    """Every table and buffer opens an account here. Reading one must be cheap."""

    def __init__(self) -> None:
        self._accounts: dict[str, Callable[[], Usage]] = {}
        self._shedders: dict[str, Shedder] = {}
        self._indexes: list[Index] = []
        self.holdings = holdings = Holdings()
        """The same, by job."""
        self.open("holdings", holdings.usage)
        self.keep_compact(holdings.jobs, holdings.namespaces)

    def open(self, name: str, usage: Callable[[], Usage], shed: Shedder | None = None) -> None:
        self._accounts[name] = usage
        if shed:
            self._shedders[name] = shed

    def shed(self, name: str, size: int) -> int:
        return self._shedders[name](size)

    def keep_compact(self, *indexes: Index) -> None:
        """Accounts count entries, so the room that these keep for departed ones must be freed.
        For those that can be large, and that live as long as the server."""
        self._indexes += indexes

    def compact(self) -> None:
        for index in self._indexes:
            rebuild_if_sparse(index)

    def usage(self) -> dict[str, Usage]:
        return {name: usage() for name, usage in self._accounts.items()}

    def total(self) -> int:
        return sum(usage().bytes for usage in self._accounts.values())

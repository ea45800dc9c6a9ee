"""Who holds how much memory, and whether there is room for new work."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gcs.memory.sparse import Index, rebuild_if_sparse

ALLOCATOR_ROUNDING = 1.125
"""What a block of any size takes on average: size classes are up to a quarter apart."""


class Usage(NamedTuple):
    entries: int
    bytes: int


JobShares = Callable[[], Iterable[tuple[bytes, int]]]


class Ledger:
    """Every table and buffer opens an account here. Reading one must be cheap."""

    def __init__(self) -> None:
        self._accounts: dict[str, Callable[[], Usage]] = {}
        self._shares: dict[str, JobShares] = {}
        self._indexes: list[Index] = []
        self.refusal: Callable[[int], str | None] = lambda size: None
        """Why new work of this many bytes cannot be taken now, or None if it can."""

    def open(self, name: str, usage: Callable[[], Usage], by_job: JobShares | None = None) -> None:
        """`by_job` yields (job id, bytes) and may walk the whole table."""
        self._accounts[name] = usage
        if by_job:
            self._shares[name] = by_job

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

    def by_job(self, name: str) -> Counter[bytes]:
        totals: Counter[bytes] = Counter()
        if name in self._shares:
            for job_id, size in self._shares[name]():
                totals[job_id] += size
        return totals

"""Who holds how much memory."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gcs.base.sparse import Index, rebuild_if_sparse

ALLOCATOR_ROUNDING = 1.125
"""What a block of any size takes on average: size classes are up to a quarter apart."""


class Usage(NamedTuple):
    entries: int
    bytes: int


JobShares = Callable[[], Iterable[tuple[bytes, int]]]
Shedder = Callable[[int], int]
"""Asked to free that many bytes; returns how many it did."""


class Ledger:
    """Every table and buffer opens an account here. Reading one must be cheap."""

    def __init__(self) -> None:
        self._accounts: dict[str, Callable[[], Usage]] = {}
        self._shares: dict[str, JobShares] = {}
        self._shedders: dict[str, Shedder] = {}
        self._indexes: list[Index] = []

    def open(
        self,
        name: str,
        usage: Callable[[], Usage],
        by_job: JobShares | None = None,
        shed: Shedder | None = None,
    ) -> None:
        """`by_job` yields (job id, bytes) and may walk the whole table."""
        self._accounts[name] = usage
        if by_job:
            self._shares[name] = by_job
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

    def by_job(self, name: str) -> Counter[bytes]:
        totals: Counter[bytes] = Counter()
        if name in self._shares:
            for job_id, size in self._shares[name]():
                totals[job_id] += size
        return totals

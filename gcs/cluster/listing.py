"""Stored rows as replies: one for a look-up, or pages of them for a listing."""

import logging
from collections.abc import Callable, Iterable, Iterator

from gcs.base.wire import Field
from gcs.ports.environment import Environment
from gcs.ports.store import Store, Table

log = logging.getLogger(__name__)


_FIRST_PAGE_ROWS = 16
_PAGE_BYTES = 256 << 10


def as_reply(store: Store, table: Table, key: bytes, field: Field) -> bytes:
    """The row as that field; nothing if there is none."""
    row = store.get(table, key)
    return b"" if row is None else field.frame(row)


def pages_of(store: Store, table: Table, keys: list[bytes]) -> Iterator[list[bytes]]:
    """The rows of `keys`, in pages of about the same size in bytes."""
    start, count = 0, _FIRST_PAGE_ROWS
    while start < len(keys):
        page = store.get_many(table, keys[start : start + count])
        start += count
        count = max(1, min(128, _PAGE_BYTES * len(page) // (1 + sum(map(len, page)))))
        yield page


class Listing:
    """Frames pages of rows as a repeated field, up to a limit, and counts what it leaves out."""

    def __init__(self, field: Field, limit: int | None) -> None:
        self._field = field
        self._room = limit
        self.listed = 0
        self.rejected = 0

    def add_live(self, env: Environment, table: Table, keys: list[bytes]) -> Iterator[bytes]:
        """An operator needs this most when memory is full, so it never waits for room. One that
        would be over half the budget is cut at an eighth."""
        keys, budget, size = keys[: self._room], env.settings.memory_budget, 0
        for piece in self.add(pages_of(env.store, table, keys)):
            yield piece
            before, size = size, size + len(piece)
            if before <= budget // 8 < size:
                for key in keys[self.listed :]:
                    size += env.store.size(table, key) or 0
                    yield b""
                if size > budget // 2:
                    log.warning(
                        "A listing of %s would take over half the MEMORY_BUDGET: it has %d of %d.",
                        table,
                        self.listed,
                        len(keys),
                    )
                    self._room = 0
                    return

    def add(
        self,
        pages: Iterable[list[bytes]],
        keep: Callable[[bytes], bool] | None = None,
        max_bytes: int | None = None,
    ) -> Iterator[bytes]:
        if self._room == 0:
            return
        for page in pages:
            rows = list(filter(keep, page)) if keep else page
            self.rejected += len(page) - len(rows)
            if self._room is not None:
                rows = rows[: self._room]
                self._room -= len(rows)
            if max_bytes is not None:
                rows, max_bytes = _within(rows, max_bytes)
            self.listed += len(rows)
            yield self._field.repeated(rows)
            if self._room == 0 or (max_bytes is not None and max_bytes < 0):
                return


def _within(rows: list[bytes], room: int) -> tuple[list[bytes], int]:
    for index, row in enumerate(rows):
        room -= len(row)
        if room < 0:
            return rows[:index], room
    return rows, room

"""The small rows that were used last. A lifecycle reads its row back a few times in a moment."""

from gcs.ports.store import Table

CAPACITY_BYTES = 512 << 10
_LARGEST_ROW_BYTES = 16 << 10
_ENTRY_BYTES = 150


class RecentRows:
    """It holds live rows only, and starts empty again when it is full."""

    def __init__(self) -> None:
        self.by_table: dict[Table, dict[bytes, bytes]] = {table: {} for table in Table}
        self._added_bytes = 0

    def note(self, table: Table, key: bytes, row: bytes | memoryview | None) -> None:
        """`row` is None if the key no longer has a live row."""
        if not isinstance(row, bytes) or len(row) + len(key) > _LARGEST_ROW_BYTES:
            self.by_table[table].pop(key, None)
            return
        if self._added_bytes > CAPACITY_BYTES:
            self.clear()
        self.by_table[table][key] = row
        self._added_bytes += len(key) + len(row) + _ENTRY_BYTES

    def clear(self) -> None:
        for rows in self.by_table.values():
            rows.clear()
        self._added_bytes = 0

"""The store. Writes gather in one open transaction until `commit`."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

from gcs.base.ledger import Usage
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.storage.disk import Disk
from gcs.storage.recent_rows import RecentRows

T = TypeVar("T")

_STREAMED_ROW_BYTES = 1 << 20
_CHANGE_BYTES = 150
_PAGE_ROWS = 128
_PAGE_BYTES = 256 << 10
_NEVER = 1 << 62


class Change(NamedTuple):
    table: Table
    key: bytes
    row: bytes | memoryview | None
    """None deletes."""
    ended_ms: int | None = None


class _Statements:
    def __init__(self, table: Table) -> None:
        self.has_history = table in HISTORY_TABLES
        self.get = f"SELECT row FROM {table} WHERE key = ?"
        self.get_if_small = (
            "SELECT CASE WHEN length(row) > ?2 THEN length(row) ELSE row END "
            f"FROM {table} WHERE key = ?1"
        )
        self.size = f"SELECT length(row) FROM {table} WHERE key = ?"
        self.ended_size = f"SELECT size FROM {table} WHERE key = ? AND ended IS NOT NULL"
        self.delete = f"DELETE FROM {table} WHERE key = ?"
        if self.has_history:
            self.put = (
                f"INSERT INTO {table} VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT (key) DO UPDATE SET ended = ?2, size = ?3, row = ?4"
            )
        else:
            self.put = (
                f"INSERT INTO {table} VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET row = ?2"
            )


def _raise(error: sqlite3.Error) -> NoReturn:
    raise error


class SqliteStore:
    def __init__(
        self,
        connection: sqlite3.Connection,
        disk: Disk | None = None,
        on_first_change: Callable[[], object] = lambda: None,
        on_failure: Callable[[sqlite3.Error], NoReturn] = _raise,
    ) -> None:
        """`on_failure` must end the process: the tables have moved on from the store."""
        self.connection = connection
        self._execute = connection.cursor().execute
        self._sql = {table: _Statements(table) for table in Table}
        self._recent = RecentRows()
        self._recent_rows = self._recent.by_table
        self.changes: list[Change] = []
        """The open transaction, kept so that it can be mirrored, or tried again."""
        self.uncommitted_bytes = 0
        self._disk = disk
        self._on_first_change = on_first_change
        self._on_failure = on_failure
        self._history: dict[Table, Usage] = {}
        self._last_stamp = 0
        self._count_history()

    @property
    def is_disk_full(self) -> bool:
        return self._disk is not None and self._disk.full

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            return self._execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            return self._read_again(error, lambda: self._execute(sql, parameters).fetchall())

    def read_start(self, table: Table, row_id: int, size: int) -> bytes:
        """Without loading the rest of the row."""

        def read_blob() -> bytes:
            with self.connection.blobopen(table, "row", row_id, readonly=True) as blob:
                return blob.read(size)

        return self._read(read_blob)

    def release_cache(self) -> None:
        self.connection.execute("PRAGMA shrink_memory")

    def get(self, table: Table, key: bytes) -> bytes | None:
        if (row := self._recent_rows[table].get(key)) is not None:
            return row
        found = self.query(self._sql[table].get, (key,))
        return found[0][0] if found else None

    def get_if_small(self, table: Table, key: bytes, max_bytes: int) -> bytes | int | None:
        if (row := self._recent_rows[table].get(key)) is not None:
            return row if len(row) <= max_bytes else len(row)
        sql = self._sql[table]
        if not (found := self.query(sql.get_if_small, (key, max_bytes))):
            return None
        value: bytes | int = found[0][0]
        if isinstance(value, bytes) and not sql.has_history:
            self._recent.note(table, key, value)
        return value

    def get_many(self, table: Table, keys: list[bytes]) -> list[bytes]:
        rows: list[bytes] = []
        sql = f"SELECT row FROM {table} WHERE key IN ({','.join('?' * _PAGE_ROWS)})"
        for start in range(0, len(keys), _PAGE_ROWS):
            page = keys[start : start + _PAGE_ROWS]
            page += page[-1:] * (_PAGE_ROWS - len(page))  # One statement serves every length.
            rows += [row for (row,) in self.query(sql, page)]
        return rows

    def size(self, table: Table, key: bytes) -> int | None:
        if (row := self._recent_rows[table].get(key)) is not None:
            return len(row)
        found = self.query(self._sql[table].size, (key,))
        return found[0][0] if found else None

    def count(self, table: Table, prefix: bytes) -> int:
        condition, bounds = _key_range(prefix, b"")
        return int(self.query(f"SELECT count(*) FROM {table} WHERE {condition}", bounds)[0][0])

    def keys(
        self, table: Table, prefix: bytes = b"", start: bytes = b"", limit: int = -1
    ) -> list[bytes]:
        condition, bounds = _key_range(prefix, start)
        sql = f"SELECT key FROM {table} WHERE {condition} ORDER BY key LIMIT ?"
        return [key for (key,) in self.query(sql, (*bounds, limit))]

    def items(
        self, table: Table, prefix: bytes, start: bytes = b"", limit: int = -1
    ) -> list[tuple[bytes, bytes]]:
        condition, bounds = _key_range(prefix, start)
        sql = f"SELECT key, row FROM {table} WHERE {condition} ORDER BY key LIMIT ?"
        return self.query(sql, (*bounds, limit))

    def sizes_without(self, table: Table, part: bytes) -> dict[bytes, int]:
        sql = f"SELECT key, length(row) FROM {table} WHERE NOT instr(row, ?)"
        return self._read(lambda: dict(self._execute(sql, (part,))))

    def live(self, table: Table) -> Iterator[tuple[bytes, bytes]]:
        live = "ended IS NULL AND size = 0 AND" if self._sql[table].has_history else ""
        sql = f"SELECT rowid, key, row FROM {table} WHERE {live} rowid > ? ORDER BY rowid LIMIT 32"
        position = 0
        while page := self.query(sql, (position,)):
            position = page[-1][0]
            for _, key, row in page:
                yield key, row

    def history(
        self, table: Table, job_id: bytes | None = None, since_ms: int = 0
    ) -> Iterator[list[bytes]]:
        return self._history_pages(
            table, job_id, min(since_ms * 1000, _NEVER), self._last_stamp + 1
        )

    def history_usage(self, table: Table) -> Usage:
        return self._history[table]

    def history_count(self, table: Table, job_id: bytes | None = None) -> int:
        if job_id is None:
            return self._history[table].entries
        sql = f"SELECT count(*) FROM {table} WHERE substr(key, -4) = ? AND ended IS NOT NULL"
        return int(self.query(sql, (job_id,))[0][0])

    def oldest(self, table: Table, limit: int) -> list[tuple[bytes, int]]:
        sql = (
            f"SELECT key, ended / 1000 FROM {table} WHERE ended IS NOT NULL ORDER BY ended LIMIT ?"
        )
        return self.query(sql, (limit,))

    def put(
        self, table: Table, key: bytes, row: bytes | memoryview, ended_ms: int | None = None
    ) -> None:
        self._write(Change(table, key, row, ended_ms))

    def insert(self, table: Table, key: bytes, row: bytes | memoryview) -> bool:
        if self.size(table, key) is not None:
            return False
        self._write(Change(table, key, row))
        return True

    def delete(self, table: Table, key: bytes) -> bool:
        if self.size(table, key) is None:
            return False
        self._write(Change(table, key, None))
        return True

    def commit(self) -> list[Change]:
        """Make the open transaction permanent, and return what it changed."""
        if self.changes:
            try:
                self._execute("COMMIT")
            except sqlite3.Error as error:
                self._try_again(error, commit=True)
            if self._disk:
                self._disk.committed()
        committed, self.changes, self.uncommitted_bytes = self.changes, [], 0
        return committed

    def _write(self, change: Change) -> None:
        self.changes.append(change)
        self.uncommitted_bytes += _CHANGE_BYTES + len(change.row or b"")
        try:
            if len(self.changes) == 1:
                self._on_first_change()
                self._execute("BEGIN")
            self._apply(change)
        except sqlite3.Error as error:
            if not _is_disk_full(error):
                raise  # It fails its step, which says what it was working on.
            self._try_again(error, commit=False)

    def _apply(self, change: Change) -> None:
        table, key, row, ended_ms = change
        sql = self._sql[table]
        may_have_ended = sql.has_history and key not in self._recent_rows[table]
        if may_have_ended and (old := self._execute(sql.ended_size, (key,)).fetchone()):
            self._adjust_history(table, -1, -old[0])
        self._recent.note(table, key, row if ended_ms is None else None)
        if row is None:
            self._execute(sql.delete, (key,))
        elif not sql.has_history:
            if len(row) < _STREAMED_ROW_BYTES:
                self._execute(sql.put, (key, row))
            else:
                self._stream(table, key, row)
        elif ended_ms is None:
            self._execute(sql.put, (key, None, 0, row))
        else:
            self._last_stamp = max(self._last_stamp + 1, min(ended_ms * 1000, _NEVER))
            self._execute(sql.put, (key, self._last_stamp, len(row), row))
            self._adjust_history(table, 1, len(row))

    def _stream(self, table: Table, key: bytes, row: bytes | memoryview) -> None:
        """Write a large row in place; as a parameter, SQLite would copy it twice."""
        sql = f"INSERT OR REPLACE INTO {table} VALUES (?, zeroblob(?))"
        row_id = self._execute(sql, (key, len(row))).lastrowid
        with self.connection.blobopen(table, "row", row_id or 0) as blob:
            blob.write(row)

    def _read(self, reader: Callable[[], T]) -> T:
        """For a read on the connection that `query` cannot do."""
        try:
            return reader()
        except sqlite3.Error as error:
            return self._read_again(error, reader)

    def _read_again(self, error: sqlite3.Error, reader: Callable[[], T]) -> T:
        """To make room in its cache a read writes changed pages out, so it can fail as a write."""
        while self.changes and (_is_disk_full(error) or not self.connection.in_transaction):
            self._try_again(error, commit=False)
            try:
                return reader()
            except sqlite3.Error as next_error:
                error = next_error
        raise error

    def _try_again(self, error: sqlite3.Error, *, commit: bool) -> None:
        """SQLite drops the transaction when the disk is full. Make room and write it anew."""
        while _is_disk_full(error):
            try:
                self.connection.rollback()
                self._recent.clear()
                if not (self._disk and self._disk.make_room(self.uncommitted_bytes)):
                    break
                self._count_history()
                self._execute("BEGIN")
                for change in self.changes:
                    self._apply(change)
                if commit:
                    self._execute("COMMIT")
                return
            except sqlite3.Error as next_error:
                error = next_error
        self._on_failure(error)

    def _history_pages(
        self, table: Table, job_id: bytes | None, since: int, before: int
    ) -> Iterator[list[bytes]]:
        of_job = "substr(key, -4) = :job AND" if job_id is not None else ""
        sql = (
            f"SELECT ended, row FROM {table} WHERE {of_job} ended >= :since AND ended < :before "
            f"ORDER BY ended DESC LIMIT {_PAGE_ROWS}"
        )

        def read_page() -> tuple[list[bytes], int]:
            page, size, oldest = [], 0, before
            cursor = self.connection.execute(sql, {"job": job_id, "since": since, "before": before})
            with contextlib.closing(cursor):
                for oldest, row in cursor:  # noqa: B007
                    page.append(row)
                    if (size := size + len(row)) > _PAGE_BYTES:
                        break
            return page, oldest

        while True:
            page, before = self._read(read_page)
            if not page:
                return
            yield page

    def _count_history(self) -> None:
        for table in HISTORY_TABLES:
            sql = f"SELECT count(*), total(size), max(ended) FROM {table} WHERE ended IS NOT NULL"
            count, size, newest = self._execute(sql).fetchone()
            self._history[table] = Usage(count, int(size))
            self._last_stamp = max(self._last_stamp, newest or 0)

    def _adjust_history(self, table: Table, count: int, size: int) -> None:
        usage = self._history[table]
        self._history[table] = Usage(usage.entries + count, usage.bytes + size)


def _key_range(prefix: bytes, start: bytes) -> tuple[str, tuple[bytes, ...]]:
    first = max(prefix, start)
    if stem := prefix.rstrip(b"\xff"):
        return "key >= ? AND key < ?", (first, stem[:-1] + bytes([stem[-1] + 1]))
    return "key >= ?", (first,)


def _is_disk_full(error: sqlite3.Error) -> bool:
    # A quota, or growing the log's index, fails as an I/O error.
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
    )

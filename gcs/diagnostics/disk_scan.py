"""Sizes of the rows in the store, by table, by job and by age. No row's content is loaded."""

import heapq
import re
import sqlite3
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate

from gcs.base import ids
from gcs.base.json_types import Json
from gcs.cluster.kv.owners import FUNCTION_NAMESPACE, job_of_function_key, read_entry
from gcs.ports.keys import NAMESPACE_PREFIX, flat_key
from gcs.ports.store import Table
from gcs.storage.sqlite_store import SqliteStore

FUNCTIONS, PACKAGES = "kv/functions", "kv/packages"
_PAGE_ROWS = 128
_MAX_NAMESPACES = 50
_MAX_HOLDERS = 10_000
_LONGEST_LABEL = 120
_FUNCTION_PREFIX = flat_key(FUNCTION_NAMESPACE, b"")
_KEYED_BY_JOB = (Table.JOBS, Table.ACTORS, Table.ACTOR_SPECS, Table.GROUPS, Table.TASK_EVENTS)
_LAST_ROW_IDS = "SELECT " + ", ".join(f"(SELECT max(rowid) FROM {table})" for table in Table)
# Ray exports a pickled dict that starts with these names. We must never unpickle it.
_PICKLED_NAME = re.compile(rb"(?:function|class)_name\x94\x8c(.)", re.DOTALL)


def last_row_ids(store: SqliteStore) -> dict[str, int]:
    """A new row gets a higher id than any in its table, so these date the rows for free."""
    (found,) = store.query(_LAST_ROW_IDS)
    return {table: row_id or 0 for table, row_id in zip(Table, found, strict=True)}


class DiskScan:
    def __init__(
        self,
        store: SqliteStore,
        earlier_row_ids: Mapping[str, list[int]],
        job_of_package: Mapping[bytes, bytes],
        top: int,
    ) -> None:
        """`earlier_row_ids` has each table's last row id at some moments, the last being now."""
        self._store = store
        self._earlier_row_ids = earlier_row_ids
        self._job_of_package = job_of_package
        self._top = top
        self.rows: Counter[str] = Counter()
        self._arrivals: dict[str, list[int]] = {}
        self.holders: defaultdict[tuple[bytes, str], list[int]] = defaultdict(lambda: [0, 0, 0])
        """By job and table: rows, bytes, and the bytes of rows newer than the first moment."""
        self._namespaces: set[str] = set()
        self._largest: list[tuple[int, int, str, bytes, bytes]] = []

    def run(self) -> Iterator[None]:
        for table in Table:
            # Ids are used again once the highest rows are deleted.
            marks = list(accumulate(reversed(self._earlier_row_ids[table]), min))[::-1]
            sql = (
                f"SELECT rowid, coalesce(substr(key, 1, 1000), x''), length(key) + length(row) "
                f"FROM {table} WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT {_PAGE_ROWS}"
            )
            position = 0
            while page := self._store.query(sql, (position, marks[-1])):
                position = page[-1][0]
                self._count(table, page, marks)
                if len(self.holders) > _MAX_HOLDERS:
                    self._forget_small_holders()
                yield

    def bytes_over_time(self) -> dict[str, list[int]]:
        """For each table and moment, the bytes of its present rows that were there by then."""
        return {name: list(accumulate(sizes)) for name, sizes in self._arrivals.items()}

    def largest(self) -> list[Json]:
        return [
            {
                "table": name,
                "key": self._label(name, row_id, key),
                "job": job_id.hex() or None,
                "bytes": size,
            }
            for size, row_id, name, key, job_id in sorted(self._largest, reverse=True)
        ]

    def _count(self, table: Table, page: list[tuple[int, bytes, int]], marks: list[int]) -> None:
        name, job_id, largest = table.value, b"", self._largest
        is_kv, is_keyed_by_job = table is Table.KV, table in _KEYED_BY_JOB
        # Neighbouring rows mostly count for the same things, so they are added up first.
        runs: defaultdict[tuple[str, bytes, int], list[int]] = defaultdict(list)
        for row_id, key, size in page:
            if is_kv:
                name, job_id = self._classify(key)
            elif is_keyed_by_job:
                job_id = key[-ids.JOB :]
            runs[name, job_id, bisect_left(marks, row_id)].append(size)
            if len(largest) < self._top:
                heapq.heappush(largest, (size, row_id, name, key, job_id))
            elif size > largest[0][0]:
                heapq.heapreplace(largest, (size, row_id, name, key, job_id))
        for (name, job_id, moment), sizes in runs.items():
            if name not in self._arrivals:
                self._arrivals[name] = [0] * len(marks)
            size = sum(sizes)
            self.rows[name] += len(sizes)
            self._arrivals[name][moment] += size
            holder = self.holders[job_id, name]
            holder[0] += len(sizes)
            holder[1] += size
            holder[2] += size if moment else 0

    def _classify(self, key: bytes) -> tuple[str, bytes]:
        """The part of the KV table that a key is in, and its job."""
        if key.startswith(_FUNCTION_PREFIX):
            return FUNCTIONS, job_of_function_key(key.removeprefix(_FUNCTION_PREFIX))
        entry = read_entry(self._store, key)
        job_id = entry.owner if entry and len(entry.owner) == ids.JOB else b""
        if key.startswith(b"gcs://"):
            return PACKAGES, job_id or self._job_of_package.get(key, b"")
        if key.startswith(NAMESPACE_PREFIX):
            name = "kv:" + _text(key.removeprefix(NAMESPACE_PREFIX).partition(b":")[0])
            if len(self._namespaces) < _MAX_NAMESPACES:
                self._namespaces.add(name)
            return name if name in self._namespaces else "kv/other namespaces", job_id
        return Table.KV.value, job_id

    def _forget_small_holders(self) -> None:
        """An old cluster has had too many jobs to list. Their bytes stay in the tables' sums."""
        by_size = sorted(self.holders, key=lambda holder: self.holders[holder][1])
        for job_id, name in by_size[: _MAX_HOLDERS // 2]:
            if job_id:
                del self.holders[job_id, name]

    def _label(self, name: str, row_id: int, key: bytes) -> str:
        if name == FUNCTIONS:
            kind = _text(key.removeprefix(_FUNCTION_PREFIX).partition(b":")[0])
            return f"{kind} {self._function_name(row_id) or key[-28:].hex()}"
        if name.startswith("kv:"):
            return _text(key.partition(b":")[2])
        return (
            _text(key)
            if name.startswith((Table.KV, Table.META))
            else key[: _LONGEST_LABEL // 2].hex()
        )

    def _function_name(self, row_id: int) -> str:
        try:
            head = self._store.read_start(Table.KV, row_id, 512)
        except sqlite3.OperationalError:  # It was deleted during the scan.
            return ""
        match = _PICKLED_NAME.search(head)
        return _text(head[match.end() :][: match[1][0]]) if match else ""


def _text(raw: bytes) -> str:
    return raw[:_LONGEST_LABEL].decode(errors="backslashreplace")

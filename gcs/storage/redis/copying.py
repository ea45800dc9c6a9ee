"""Copies rows from Redis into the local file. The caller has a transaction open."""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator

from google.protobuf.message import DecodeError

from gcs.ports.keys import CLUSTER_ID_KEY, JOB_COUNTER_KEY
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData
from gcs.storage.redis.layout import MIRRORED, Layout
from gcs.storage.redis.link import Link
from gcs.storage.schema import CACHE_KIB

_LOADING_CACHE_KIB = 8192


class Copy:
    def __init__(
        self,
        link: Link,
        layout: Layout,
        database: sqlite3.Connection,
        after_page: Callable[[], object] = lambda: None,
    ) -> None:
        """`after_page` may raise, if what was just read is not to be trusted."""
        self._link = link
        self._layout = layout
        self._database = database
        self._after_page = after_page
        self._last_stamp = 0
        self._ends: dict[Table, Callable[[bytes], int | None]] = {
            Table.NODES: _end_of_node,
            Table.JOBS: _end_of_job,
            Table.WORKERS: _end_of_worker,
            Table.GROUPS: _end_of_group,
            Table.ACTORS: self._end_of_actor,
        }

    def load_all(self) -> int:
        """Returns the count of rows."""
        cluster_id = self._link.call("HGET", self._layout.hashes[Table.KV], CLUSTER_ID_KEY)
        self._clear(same_cluster=cluster_id == self.get(Table.KV, CLUSTER_ID_KEY))
        with self._bulk_writing():
            count = sum(self._load_table(table) for table in MIRRORED)
        self._load_job_counter()
        self._after_page()
        newest = (f"SELECT max(ended) FROM {table}" for table in HISTORY_TABLES)
        self._last_stamp = max(self._database.execute(sql).fetchone()[0] or 0 for sql in newest)
        return count

    def refresh(self, changed: Iterable[tuple[Table, bytes]]) -> None:
        keys: dict[Table, dict[bytes, None]] = {table: {} for table in MIRRORED}
        for table, key in changed:
            keys[table][key] = None
        keys[Table.ACTORS] |= keys[Table.ACTOR_SPECS]  # Its spec decides whether it is history.
        for table in MIRRORED:
            for page in self._link.fetch(self._layout.hashes[table], list(keys[table])):
                for key, row in page:
                    self._replace(table, key, row)
                self._after_page()
        if JOB_COUNTER_KEY in keys[Table.META]:
            self._load_job_counter()
            self._after_page()

    def get(self, table: Table, key: bytes) -> bytes | None:
        found = self._database.execute(f"SELECT row FROM {table} WHERE key = ?", (key,)).fetchone()
        return found[0] if found else None

    def put(self, table: Table, rows: list[tuple[bytes, bytes]]) -> None:
        """For a table without history."""
        self._database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)

    def _clear(self, *, same_cluster: bool) -> None:
        for table in Table:
            # A subscription is acknowledged even while Redis is down, and is never sent again.
            if not (same_cluster and table is Table.SUBSCRIBERS):
                self._database.execute(f"DELETE FROM {table}")

    @contextlib.contextmanager
    def _bulk_writing(self) -> Iterator[None]:
        """Rows come in no order, so indexes are much quicker built afterwards."""
        execute = self._database.execute
        sql = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        indexes = execute(sql).fetchall()
        for name, _ in indexes:
            execute(f"DROP INDEX {name}")
        execute(f"PRAGMA cache_size = -{_LOADING_CACHE_KIB}")
        yield
        execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        for _, definition in indexes:
            execute(definition)

    def _load_table(self, table: Table) -> int:
        name, count = self._layout.hashes[table], 0
        # Stamps must differ, so each is a time rounded to this span, plus its row's number.
        span = 2 * self._link.call("HLEN", name) + 1000
        for page in self._link.scan(name):
            if table in HISTORY_TABLES:
                for number, (key, row) in enumerate(page, count):
                    ended_ms = self._end_of(table, row)
                    stamp = None if ended_ms is None else 1000 * ended_ms // span * span + number
                    self._put_record(table, key, row, stamp)
            else:
                self.put(table, page)
            count += len(page)
            self._after_page()
        return count

    def _load_job_counter(self) -> None:
        if (counter := self._link.call("GET", self._layout.job_counter)) is not None:
            self.put(Table.META, [(JOB_COUNTER_KEY, counter)])

    def _replace(self, table: Table, key: bytes, row: bytes | None) -> None:
        if row is None:
            self._database.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
        elif table not in HISTORY_TABLES:
            self.put(table, [(key, row)])
        elif (ended_ms := self._end_of(table, row)) is None:
            self._put_record(table, key, row, None)
        else:
            self._last_stamp = max(self._last_stamp + 1, 1000 * ended_ms)
            self._put_record(table, key, row, self._last_stamp)

    def _put_record(self, table: Table, key: bytes, row: bytes, stamp: int | None) -> None:
        record = key, stamp, 0 if stamp is None else len(row), row
        self._database.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)", record)

    def _end_of(self, table: Table, row: bytes) -> int | None:
        """Redis does not tell history from what is live, so the record has to."""
        try:
            ended_ms = self._ends[table](row)
        except DecodeError:
            return None  # Its table sets it aside.
        now_ms = time.time_ns() // 1_000_000
        return ended_ms if ended_ms is None or 0 < ended_ms < now_ms else now_ms

    def _end_of_actor(self, row: bytes) -> int | None:
        actor = ActorTableData.FromString(row)
        if actor.state != ActorTableData.DEAD:
            return None
        # A dead actor keeps its spec for as long as its owner may ask for it again.
        if not actor.is_detached and self.get(Table.ACTOR_SPECS, actor.actor_id) is not None:
            return None
        return actor.end_time


def _end_of_node(row: bytes) -> int | None:
    node = GcsNodeInfo.FromString(row)
    return None if node.state == GcsNodeInfo.ALIVE else node.end_time_ms


def _end_of_job(row: bytes) -> int | None:
    """One that still has an actor is made live again when the actor is restored."""
    job = JobTableData.FromString(row)
    return job.end_time if job.is_dead else None


def _end_of_worker(row: bytes) -> int | None:
    worker = WorkerTableData.FromString(row)
    return None if worker.is_alive else worker.end_time_ms


def _end_of_group(row: bytes) -> int | None:
    """Its record does not say when it was removed."""
    removed = PlacementGroupTableData.FromString(row).state == PlacementGroupTableData.REMOVED
    return 0 if removed else None

"""Taking over a Redis: become its only writer, and make the local file a copy of it."""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator

import redis
from google.protobuf.message import DecodeError

from gcs.base.errors import StartupError
from gcs.ports.keys import CLUSTER_ID_KEY, JOB_COUNTER_KEY, PID_KEY, RAY_VERSION_KEY
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.jobs_pb2 import JobTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData
from gcs.releases.profiles import FORMAT_1_VERSION, store_conflict
from gcs.settings.ray_config import RayConfig
from gcs.storage.redis.capacity import Capacity
from gcs.storage.redis.fence import Fence, Mark, MarkChangedError
from gcs.storage.redis.layout import EPOCH_KEY, MIRRORED, Layout
from gcs.storage.redis.link import FAILURES, Link, UnsuitableError
from gcs.storage.schema import CACHE_KIB, FORMAT_VERSION

log = logging.getLogger(__name__)

# Ray's server does not keep these up to date. An old subscriber is harmless, and may still poll.
_OUTDATED_BY_RAYS_SERVER = (Table.META, Table.LEASES, Table.PINS)
_LOADING_CACHE_KIB = 8192
_PERMANENT_ERRORS = (
    UnsuitableError,
    redis.AuthenticationError,
    redis.exceptions.AuthenticationWrongNumberOfArgsError,
    redis.exceptions.NoPermissionError,
)


def stored_number(database: sqlite3.Connection, key: bytes) -> int | None:
    found = database.execute(f"SELECT row FROM {Table.META} WHERE key = ?", (key,)).fetchone()
    return int(found[0]) if found and found[0].isdigit() else None


def take_over(
    link: Link, layout: Layout, ray: RayConfig, database: sqlite3.Connection, only_from: int | None
) -> Mark:
    """Returns the mark as we left it. The file changes in one transaction, or not at all.

    With `only_from`, Redis must have that epoch, or the one that an earlier try has given it.
    """
    loader = _Loader(link, layout, ray.version, database, only_from)
    pause = max(0, ray.redis_db_connect_wait_milliseconds) / 1000
    deadline = time.monotonic() + pause * ray.redis_db_connect_retries
    reported = ""
    while True:
        try:
            link.connect()
            with database:
                database.execute("BEGIN")
                return loader.run()
        except MarkChangedError:
            raise StartupError(
                f"Another server took over Redis at {link.address} while this one was starting."
            ) from None
        except FAILURES as error:
            loader.is_full = isinstance(error, redis.exceptions.OutOfMemoryError)
            problem = f"Cannot use Redis at {link.address}: {link.describe(error)}."
            is_permanent = (
                isinstance(error, _PERMANENT_ERRORS) or "CERTIFICATE_VERIFY_FAILED" in problem
            )
            if is_permanent or time.monotonic() > deadline:
                raise StartupError(problem) from None
            if problem != reported:
                log.warning("%s Trying again.", reported := problem)
            time.sleep(pause)


def require_usable(link: Link, layout: Layout, mark: Mark, ray_version: str) -> None:
    """It only reads."""
    if mark.format > FORMAT_VERSION:
        raise UnsuitableError(
            f"it has format {mark.format}, but this release reads up to "
            f"{FORMAT_VERSION}. It was left untouched: upgrade lean-gcs"
        )
    if mark.partial:
        raise UnsuitableError(
            "it has only part of the cluster. It had lost its data, and the last head ended "
            "while writing them again. It was left untouched: to start empty, delete the keys "
            f"{layout.prefix}*; to go on with that part, HDEL {layout.mark} partial"
        )
    if link.call("HGET", layout.hashes[Table.KV], PID_KEY) != b"%d" % mark.pid:
        return  # It is empty, or Ray's server wrote last, which does not record its release.
    stored = link.call("HGET", layout.hashes[Table.META], RAY_VERSION_KEY) or b""
    if conflict := store_conflict(stored.decode(errors="replace") or FORMAT_1_VERSION, ray_version):
        raise UnsuitableError(
            f"{conflict}. It was left untouched: choose another external_storage_namespace, or "
            f"delete the keys {layout.prefix}*"
        )


class _Loader:
    def __init__(
        self,
        link: Link,
        layout: Layout,
        ray_version: str,
        database: sqlite3.Connection,
        only_from: int | None,
    ) -> None:
        self._ray_version = ray_version
        self._epochs_allowed = {only_from} if only_from else set()
        self.is_full = False
        self._link = link
        self._layout = layout
        self._database = database
        self._now_ms = time.time_ns() // 1_000_000
        self._ends: dict[Table, Callable[[bytes], int | None]] = {
            Table.NODES: _end_of_node,
            Table.JOBS: _end_of_job,
            Table.WORKERS: _end_of_worker,
            Table.GROUPS: _end_of_group,
            Table.ACTORS: self._end_of_actor,
        }

    def run(self) -> Mark:
        link, layout = self._link, self._layout
        fence = Fence(link, layout.mark)
        last = fence.read()
        if self._epochs_allowed and last.epoch not in self._epochs_allowed:
            raise UnsuitableError("the local store is lost, and Redis is no longer this head's")
        require_usable(link, layout, last, self._ray_version)
        if self.is_full:
            Capacity(link, layout.reserve).release_reserve()
        epoch = max(last.epoch + 1, self._now_ms)
        if self._epochs_allowed:
            self._epochs_allowed.add(epoch)
        fence.write([], format=FORMAT_VERSION, epoch=epoch, position=0)
        cluster_id, pid = link.call("HMGET", layout.hashes[Table.KV], CLUSTER_ID_KEY, PID_KEY)
        if pid != b"%d" % last.pid:  # Every server writes `gcs_pid` when it starts.
            for name in (layout.hashes[table] for table in _OUTDATED_BY_RAYS_SERVER):
                for page in filter(None, link.scan(name)):
                    fence.write([("HDEL", name, *(key for key, _ in page))])
        self._clear(same_cluster=cluster_id == self._get(Table.KV, CLUSTER_ID_KEY))
        with self._bulk_writing():
            count = sum(self._copy(table) for table in MIRRORED)
        counter = link.call("GET", layout.job_counter)
        if counter is not None:
            self._put(Table.META, [(JOB_COUNTER_KEY, counter)])
        self._put(Table.META, [(EPOCH_KEY, b"%d" % epoch)])
        log.info("Loaded %d records from Redis at %s.", count, link.address)
        return fence.mark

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

    def _copy(self, table: Table) -> int:
        name, count = self._layout.hashes[table], 0
        # Stamps must differ, so each is a time rounded to this span, plus its row's number.
        span = 2 * self._link.call("HLEN", name) + 1000
        for page in self._link.scan(name):
            if table in HISTORY_TABLES:
                records: list[tuple[bytes, int | None, int, bytes]] = []
                for number, (key, row) in enumerate(page, count):
                    if (ended_ms := self._end_of(table, row)) is None:
                        records.append((key, None, 0, row))
                    else:
                        records.append(
                            (key, 1000 * ended_ms // span * span + number, len(row), row)
                        )
                sql = f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?, ?)"
                self._database.executemany(sql, records)
            else:
                self._put(table, page)
            count += len(page)
        return count

    def _end_of(self, table: Table, row: bytes) -> int | None:
        """Redis does not tell history from what is live, so the record has to."""
        try:
            ended_ms = self._ends[table](row)
        except DecodeError:
            return None  # Its table sets it aside.
        return ended_ms if ended_ms is None or 0 < ended_ms < self._now_ms else self._now_ms

    def _end_of_actor(self, row: bytes) -> int | None:
        actor = ActorTableData.FromString(row)
        if actor.state != ActorTableData.DEAD:
            return None
        # A dead actor keeps its spec for as long as its owner may ask for it again.
        if not actor.is_detached and self._get(Table.ACTOR_SPECS, actor.actor_id) is not None:
            return None
        return actor.end_time

    def _get(self, table: Table, key: bytes) -> bytes | None:
        found = self._database.execute(f"SELECT row FROM {table} WHERE key = ?", (key,)).fetchone()
        return found[0] if found else None

    def _put(self, table: Table, rows: list[tuple[bytes, bytes]]) -> None:
        self._database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)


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

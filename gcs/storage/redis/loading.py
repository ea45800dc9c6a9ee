"""Taking over a Redis: become its only writer, and make the local file a copy of it."""

import logging
import math
import sqlite3
import time

import redis

from gcs.base.errors import StartupError
from gcs.ports.keys import PID_KEY, RAY_VERSION_KEY
from gcs.ports.store import Table
from gcs.releases.profiles import FORMAT_1_VERSION, store_conflict
from gcs.settings.ray_config import RayConfig
from gcs.storage.redis.capacity import Capacity
from gcs.storage.redis.copying import Copy
from gcs.storage.redis.fence import Fence, Mark, MarkChangedError
from gcs.storage.redis.layout import EPOCH_KEY, Layout
from gcs.storage.redis.link import FAILURES, Link, UnsuitableError
from gcs.storage.schema import FORMAT_VERSION

log = logging.getLogger(__name__)

# Ray's server does not keep these up to date. An old subscriber is harmless, and may still poll.
_OUTDATED_BY_RAYS_SERVER = (Table.META, Table.LEASES, Table.PINS)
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
    epochs_allowed = {only_from} if only_from else set()
    retries = Retries(link, ray)
    while True:
        try:
            link.connect()
            fence = Fence(link, layout.mark)
            last = fence.read()
            if epochs_allowed and last.epoch not in epochs_allowed:
                raise UnsuitableError("the local store is lost, and Redis is no longer this head's")
            require_usable(link, layout, last, ray.version)
            if retries.is_full:
                Capacity(link, layout.reserve).release_reserve()
            epoch = epoch_after(last.epoch)
            if epochs_allowed:
                epochs_allowed.add(epoch)
            fence.write([], format=FORMAT_VERSION, epoch=epoch, position=0)
            drop_outdated_tables(link, layout, fence)
            with database:
                database.execute("BEGIN")
                count = (copy := Copy(link, layout, database)).load_all()
                copy.put(Table.META, [(EPOCH_KEY, b"%d" % epoch)])
            log.info("Loaded %d records from Redis at %s.", count, link.address)
            return fence.mark
        except MarkChangedError:
            raise StartupError(
                f"Another server took over Redis at {link.address} while this one was starting."
            ) from None
        except FAILURES as error:
            retries.pause_or_raise(error)


class Retries:
    """A start waits for Redis as long as Ray's server does, unless waiting cannot help."""

    def __init__(self, link: Link, ray: RayConfig) -> None:
        self._link = link
        self._pause = max(0, ray.redis_db_connect_wait_milliseconds) / 1000
        self._deadline = time.monotonic() + self._pause * ray.redis_db_connect_retries
        self.problem = ""
        self.is_full = False

    def never_give_up(self, pause: float) -> None:
        self._deadline, self._pause = math.inf, pause

    def pause_or_raise(self, error: Exception) -> None:
        self.is_full = isinstance(error, redis.exceptions.OutOfMemoryError)
        problem = f"Cannot use Redis at {self._link.address}: {self._link.describe(error)}."
        is_permanent = (
            isinstance(error, _PERMANENT_ERRORS) or "CERTIFICATE_VERIFY_FAILED" in problem
        )
        if self._deadline < math.inf and (is_permanent or time.monotonic() > self._deadline):
            raise StartupError(problem) from None
        if problem != self.problem:
            log.warning("%s Trying again.", problem)
        self.problem = problem
        time.sleep(self._pause)


def epoch_after(last: int) -> int:
    """The time keeps epochs rising even where Redis has lost the last one."""
    return max(last + 1, time.time_ns() // 1_000_000)


def has_rays_server_written_last(link: Link, layout: Layout, mark: Mark) -> bool:
    """Or nobody. Every server writes `gcs_pid` when it starts, and only ours the mark's."""
    return bool(link.call("HGET", layout.hashes[Table.KV], PID_KEY) != b"%d" % mark.pid)


def drop_outdated_tables(link: Link, layout: Layout, fence: Fence) -> bool:
    if is_outdated := has_rays_server_written_last(link, layout, fence.mark):
        for name in (layout.hashes[table] for table in _OUTDATED_BY_RAYS_SERVER):
            for page in filter(None, link.scan(name)):
                fence.write([("HDEL", name, *(key for key, _ in page))])
    return is_outdated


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
    if has_rays_server_written_last(link, layout, mark):
        return  # It does not record its release.
    stored = link.call("HGET", layout.hashes[Table.META], RAY_VERSION_KEY) or b""
    if conflict := store_conflict(stored.decode(errors="replace") or FORMAT_1_VERSION, ray_version):
        raise UnsuitableError(
            f"{conflict}. It was left untouched: choose another external_storage_namespace, or "
            f"delete the keys {layout.prefix}*"
        )

"""The open store, with its disk, its committer and, if Ray names one, its Redis."""

import os
import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.ledger import Ledger, Usage
from gcs.base.quantities import format_size
from gcs.ports.keys import PID_KEY, RAY_VERSION_KEY, WRITER_PID_KEY
from gcs.ports.outbox import Effect
from gcs.ports.store import HISTORY_TABLES, Table
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage import opening, recent_rows, schema
from gcs.storage.backup import Backups
from gcs.storage.committer import Committer
from gcs.storage.disk import Disk
from gcs.storage.errors import StoreError
from gcs.storage.file_check import FileCheck
from gcs.storage.folder import FILE_NAME, Location, claim_folder
from gcs.storage.lease import Lease
from gcs.storage.spool import SpoolFile
from gcs.storage.sqlite_store import SqliteStore

if TYPE_CHECKING:
    from gcs.storage.redis.mirror import RedisMirror

_HELD_CALL_BYTES = 17 << 10
_CACHE_BYTES = (schema.CACHE_KIB << 10) + recent_rows.CAPACITY_BYTES


class Storage:
    def __init__(
        self,
        location: Location,
        flags: RayFlags,
        settings: Settings,
        ray: RayConfig,
        ledger: Ledger,
        call_soon: Callable[[Effect], object],
        stop: Callable[[Exception], NoReturn],
        lease: Lease | None = None,
    ) -> None:
        """`stop` ends the process, when nothing can be written any more."""
        folder = location.folder
        self.path = path = os.path.join(folder, FILE_NAME)
        self._is_durable = opening.is_durable(ray)
        self._ray_version = ray.version
        self._settings = settings
        self._lock = claim_folder(folder)
        self._mirror: RedisMirror | None = None
        try:
            database = self._open(location, flags, ray, lease)
            self._disk = Disk(database, path, settings.disk_reserve)
            self.store = SqliteStore(database, self._disk, self._schedule_commit, stop)
            self._file_check = FileCheck(database, path)
        except sqlite3.Error as error:
            raise schema.explain_failure(path, error) from None
        self.committer = Committer(self.store, call_soon, self._mirror, lease)
        self.log_spool = SpoolFile(folder, lambda: self._disk.full)
        self.backups = Backups(path, self._disk)
        ledger.open("store_cache", lambda: Usage(1, _CACHE_BYTES + self.store.uncommitted_bytes))
        if mirror := self._mirror:
            ledger.open("redis_buffer", lambda: self._waiting_for(mirror))
            mirror.start(settings, stop)

    @property
    def redis_epoch(self) -> int | None:
        return self._mirror.epoch if self._mirror else None

    @property
    def is_disk_full(self) -> bool:
        return self._disk.full

    def disk_bytes(self) -> int:
        return self._disk.size()

    def note_writer(self) -> None:
        """Ray's tools look for the pid. In Redis it also tells whose server wrote last."""
        self.store.put(Table.KV, PID_KEY, b"%d" % os.getpid())
        self.store.put(Table.META, WRITER_PID_KEY, b"%d" % os.getpid())
        self.store.put(Table.META, RAY_VERSION_KEY, self._ray_version.encode())
        self.flush()

    def flush(self) -> None:
        self.committer.flush()

    def resign(self, wait_seconds: float = 0) -> None:
        """Let a standby take over at once. It can wait until Redis has been told."""
        if self._mirror:
            self._mirror.resign(wait_seconds)

    def release_cache(self) -> None:
        self.store.release_cache()

    def refusal(self, size: int) -> str | None:
        """Why new work of `size` bytes cannot be stored, or None if it can."""
        return self._disk.refusal(size) or (self._mirror.refusal(size) if self._mirror else None)

    def write_delay(self, *, only_deletes: bool) -> str | None:
        """Why calls that write should come back later."""
        if (mirror := self._mirror) is None:
            return None
        # While Redis keeps up, a burst of calls is gone again in a moment.
        waiting = self._waiting_for(mirror) if mirror.is_late else mirror.usage()
        limit = self._settings.redis_buffer
        has_room = waiting.bytes < limit or (only_deletes and mirror.is_full)
        if has_room and not mirror.has_overflowed:
            return None
        return f"REDIS_BUFFER is full: {format_size(limit)} of writes wait for Redis."

    def tick(self, heartbeat: Callable[[], object]) -> None:
        """Call about once a second, between steps. `heartbeat` is called while this takes long."""
        if self._mirror:
            self._mirror.save_position(self.store)
        self.flush()
        if self.store.changes:  # What that commit let out has begun the next transaction.
            return
        try:
            self._file_check.check(heartbeat)
            self._disk.tick()
            self._file_check.allow_shrinking()
        except (OSError, StartupError) as error:
            raise StoreError(
                f"The store {self.path} is out of reach, so the server stops: {error}"
            ) from None

    def status(self) -> Json:
        return {
            "path": self.path,
            "durable": self._is_durable,
            "disk_bytes": self._disk.size(),
            "log_spool_bytes": self.log_spool.size,
            "disk_is_full": self._disk.full,
            "commits": self.committer.commits,
            "records_set_aside": len(self.store.keys(Table.QUARANTINE, limit=1000)),
            "redis": self._mirror.status() if self._mirror else None,
            "history": {name: self.store.history_usage(name)._asdict() for name in HISTORY_TABLES},
        }

    def _open(
        self, location: Location, flags: RayFlags, ray: RayConfig, lease: Lease | None
    ) -> sqlite3.Connection:
        if not flags.redis_address:
            return opening.open_alone(
                self.path, flags.session_name, ray, must_exist=location.is_restart
            )
        from gcs.storage.redis.mirror import RedisMirror  # Most servers do without redis-py.

        database = opening.open_beside_redis(self.path)
        self._mirror = RedisMirror(flags, ray, self.path, database, location, lease)
        return database

    def _schedule_commit(self) -> None:
        self.committer.schedule()

    def _waiting_for(self, mirror: "RedisMirror") -> Usage:
        rows = mirror.usage()
        return Usage(rows.entries, rows.bytes + self.committer.held * _HELD_CALL_BYTES)

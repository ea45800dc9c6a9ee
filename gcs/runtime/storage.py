"""Opens the store that the flags and settings call for."""

import logging
import os
import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from gcs.cli.supervisor import REPLACED_EXIT_CODE
from gcs.errors import StartupError
from gcs.memory.ledger import Usage
from gcs.observe.log import fatal
from gcs.rpc.methods import Access, Routes
from gcs.runtime.failures import Failures
from gcs.runtime.last_start import LastStart
from gcs.services.backup import BackupService
from gcs.settings.definition import Settings
from gcs.settings.quantities import format_size
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage import recent_rows, schema
from gcs.storage.backup import Backups
from gcs.storage.disk import Disk
from gcs.storage.folder import FILE_NAME, claim_folder
from gcs.storage.presence import Presence, StoreLostError
from gcs.storage.spool import SpoolFile
from gcs.storage.sqlite_store import SqliteStore

if TYPE_CHECKING:
    from gcs.runtime.app import App
    from gcs.storage.redis.mirror import RedisMirror

log = logging.getLogger(__name__)

_HELD_CALL_BYTES = 17 << 10


class Storage:
    def __init__(
        self, flags: RayFlags, settings: Settings, ray: RayConfig, last: LastStart | None
    ) -> None:
        self.durable = ray.gcs_storage == "rocksdb"
        """Commits reach the disk itself, and not only the kernel."""
        _require_one_store(flags, ray)
        self.folder = folder = (
            last.folder if last else os.path.abspath(_folder(flags, settings, ray))
        )
        self.path = os.path.join(folder, FILE_NAME)
        self._lock = claim_folder(folder)
        self._mirror: RedisMirror | None = None
        try:
            if flags.redis_address:
                database = self._open_with_redis(flags, ray, last.redis_epoch if last else None)
            else:
                database = schema.open_database(
                    self.path, durable=self.durable, must_exist=bool(last)
                )
                self._require_same_session(database, flags.session_name)
            self.store = SqliteStore(database)
            self._presence = Presence(database, self.path)
        except sqlite3.Error as error:
            raise schema.explain_failure(self.path, error) from None
        self.failures = Failures(self.path)
        self.store.on_failure = self.failures.stop
        self.disk = Disk(self.store, self.path, settings.disk_reserve)
        self.log_spool = SpoolFile(folder, lambda: self.disk.full)
        self._backups = Backups(self.path, self.disk)

    def attach(self, app: "App") -> None:
        """Call once the server is put together, before the tables are restored."""
        app.committer.on_commit = self.disk.committed
        caches = (schema.CACHE_KIB << 10) + recent_rows.CAPACITY_BYTES
        app.env.ledger.open("store_cache", lambda: Usage(1, caches + self.store.uncommitted_bytes))
        if self._mirror:
            self._attach_mirror(app, self._mirror)

    @property
    def redis_epoch(self) -> int | None:
        return self._mirror.epoch if self._mirror else None

    def refusal(self, size: int) -> str | None:
        """Why new work of `size` bytes cannot be stored, or None if it can."""
        return self.disk.refusal(size) or (self._mirror.refusal(size) if self._mirror else None)

    def tend(self, alive: Callable[[], object]) -> None:
        """Call after a commit. `alive` is called while this takes long."""
        if self.store.changes:  # What that commit let out has begun the next transaction.
            return
        try:
            if os.path.isdir(self.folder):
                self.disk.tend()
            self._presence.check(alive)
        except StoreLostError as error:
            fatal(str(error))
            os._exit(1)
        except (OSError, StartupError) as error:
            fatal(f"The store {self.path} is out of reach, so the server stops: {error}")
            os._exit(1)

    def routes(self) -> Routes:
        return BackupService(self._backups).routes()

    def redis_status(self) -> dict[str, Any] | None:
        return self._mirror.status() if self._mirror else None

    def _open_with_redis(
        self, flags: RayFlags, ray: RayConfig, last_epoch: int | None
    ) -> sqlite3.Connection:
        from gcs.storage.redis.mirror import RedisMirror

        try:
            database = schema.open_database(self.path, durable=False)
        except schema.DamagedStoreError:
            # A power cut can do this to a file that is never synced, and Redis has it all.
            log.warning("The store is damaged. Keeping it as %s.damaged.", self.path)
            for suffix in ("-wal", "-shm", ""):
                if os.path.exists(self.path + suffix):
                    os.replace(self.path + suffix, f"{self.path}.damaged{suffix}")
            database = schema.open_database(self.path, durable=False)
        self._mirror = RedisMirror(flags, ray, self.path, database, last_epoch=last_epoch)
        return database

    def _attach_mirror(self, app: "App", mirror: "RedisMirror") -> None:
        committer, capacity = app.committer, app.settings.redis_buffer

        def usage() -> Usage:
            rows = mirror.usage()
            return Usage(rows.entries, rows.bytes + committer.held * _HELD_CALL_BYTES)

        def objection(access: Access) -> str | None:
            if access is Access.DELETES and mirror.is_full and not mirror.has_overflowed:
                return None
            # While Redis keeps up, a burst of calls is gone again in a moment.
            waiting = usage() if mirror.is_late else mirror.usage()
            if waiting.bytes < capacity and not mirror.has_overflowed:
                return None
            app.env.counters["writes_deferred_for_redis"] += 1
            return f"REDIS_BUFFER is full: {format_size(capacity)} of writes wait for Redis."

        committer.mirror = mirror
        app.dispatcher.write_objection = objection
        app.cluster.publishers.control.hold = committer.after_commit
        app.env.ledger.open("redis_buffer", usage)
        mirror.start(capacity, self._stop_mirroring)

    def _require_same_session(self, database: sqlite3.Connection, session_name: str) -> None:
        """Ray would fail on an assertion a moment later, after we had changed the old cluster."""
        stored = schema.stored_session_name(database).decode(errors="replace")
        if session_name and stored.startswith("session_") and stored != session_name:
            raise StartupError(
                f"The store {self.path} belongs to {stored[:100]}, but Ray is starting "
                f"{session_name}. Choose an empty folder or, to resume that session, name this one "
                "in Ray's gcs_storage_path, with the session's name in its file session_name."
            )

    def _stop_mirroring(self, error: Exception) -> NoReturn:
        from gcs.storage.redis.writer import ReplacedError

        if isinstance(error, ReplacedError):
            fatal("Another server has taken over this cluster's Redis, so this one stops.")
            os._exit(REPLACED_EXIT_CODE)
        if isinstance(error, sqlite3.Error):
            self.failures.stop(error)
        fatal("Writing to Redis failed for good; see gcs_server.out.")
        os._exit(1)


def _require_one_store(flags: RayFlags, ray: RayConfig) -> None:
    if ray.gcs_storage == "redis" and not flags.redis_address:
        raise StartupError("Ray's setting gcs_storage is redis, but RAY_REDIS_ADDRESS is not set.")
    if ray.gcs_storage == "rocksdb" and flags.redis_address:
        raise StartupError(
            "Ray's setting gcs_storage is rocksdb, and a Redis address is given too. Choose one."
        )


def _folder(flags: RayFlags, settings: Settings, ray: RayConfig) -> str:
    if ray.gcs_storage == "rocksdb":
        if not ray.gcs_storage_path:
            raise StartupError(
                "Ray's setting gcs_storage is rocksdb, but gcs_storage_path is empty."
            )
        return ray.gcs_storage_path
    if settings.storage_path:
        return os.path.expanduser(settings.storage_path)
    if flags.session_dir:
        return os.path.join(flags.session_dir, "lean_gcs")
    raise StartupError(
        "The store needs a folder: pass --session-dir or set GCS_SERVER_STORAGE_PATH."
    )

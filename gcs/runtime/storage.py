"""Opens the store that the flags and settings call for."""

import os
import sqlite3
from typing import TYPE_CHECKING, NoReturn

from gcs.errors import StartupError
from gcs.memory.ledger import Usage
from gcs.observe.log import fatal
from gcs.rpc.methods import Routes
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage.disk import Disk
from gcs.storage.folder import FILE_NAME, claim_folder
from gcs.storage.schema import CACHE_KIB, describe_failure, open_database
from gcs.storage.sqlite_store import SqliteStore

if TYPE_CHECKING:
    from gcs.runtime.app import App


class Storage:
    def __init__(self, flags: RayFlags, settings: Settings, ray: RayConfig) -> None:
        self.durable = ray.gcs_storage == "rocksdb"
        """Commits reach the disk itself, and not only the kernel."""
        folder = os.path.abspath(_folder(flags, settings, ray))
        self.path = os.path.join(folder, FILE_NAME)
        self._lock = claim_folder(folder)
        try:
            self.store = SqliteStore(open_database(self.path, durable=self.durable))
        except sqlite3.Error as error:
            raise StartupError(describe_failure(self.path, error)) from None
        self.store.on_failure = self._stop
        self.disk = Disk(self.store, self.path, settings.disk_reserve)

    def attach(self, app: "App") -> None:
        """Call once the server is put together, before the tables are restored."""
        app.committer.on_commit = self.disk.committed
        app.env.ledger.open(
            "store_cache", lambda: Usage(1, (CACHE_KIB << 10) + self.store.uncommitted_bytes)
        )

    def routes(self) -> Routes:
        return {}

    def _stop(self, error: sqlite3.Error) -> NoReturn:
        """Nothing of the failed commit was acknowledged, and a restart resumes from the last."""
        fatal(describe_failure(self.path, error))
        os._exit(1)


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

"""Notices that the store's files were deleted, replaced or cut short under the running server.

SQLite goes on writing to what it has open, and all of that would be gone at the next start.
"""

import contextlib
import os
import sqlite3
from collections.abc import Callable

from gcs.storage.errors import StoreError
from gcs.storage.folder import claim_folder

_PAGES_PER_STEP = 4096


class FileCheck:
    def __init__(self, connection: sqlite3.Connection, path: str) -> None:
        self._connection = connection
        self._path = path
        self._folder = os.path.dirname(path)
        connection.execute("SELECT 1 FROM sqlite_master").fetchall()  # This creates the log.
        self._identities = {each: _identity(each) for each in (self._folder, path, path + "-wal")}
        self._least_size = 1

    def check(self, heartbeat: Callable[[], object]) -> None:
        """Call between transactions. `heartbeat` is called during a long rescue."""
        if not all(map(self._is_intact, self._identities)):
            self._write_again(heartbeat)
            raise StoreError(
                f"The store {self._path} was deleted or replaced while in use. It has been written "
                "again, whole, and the server restarts."
            )
        if (size := os.path.getsize(self._path)) < self._least_size:
            raise StoreError(
                f"The store {self._path} was cut to {size} bytes while in use. The server stops: "
                "restore a backup."
            )
        self._least_size = size

    def allow_shrinking(self) -> None:
        """Call after each check and any vacuum. A checkpoint cuts the file to the pages in use."""
        (pages,), (page_size,) = (
            self._connection.execute(f"PRAGMA {name}").fetchone()
            for name in ("page_count", "page_size")
        )
        self._least_size = min(self._least_size, pages * page_size)

    def _is_intact(self, path: str) -> bool:
        return _identity(path) == self._identities[path]

    def _write_again(self, heartbeat: Callable[[], object]) -> None:
        if not self._is_intact(self._folder):
            claim_folder(self._folder)
        draft = os.path.join(self._folder, ".rescued")
        os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600))
        with contextlib.closing(sqlite3.connect(draft)) as copy:
            self._connection.backup(copy, pages=_PAGES_PER_STEP, progress=lambda *_: heartbeat())
        if os.path.exists(self._path) and not self._is_intact(self._path):
            os.replace(self._path, self._path + ".replaced")
        for suffix in ("-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._path + suffix)
        os.replace(draft, self._path)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return found.st_dev, found.st_ino

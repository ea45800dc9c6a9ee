"""Keeps the store's file small, and writable on a disk that something else fills."""

import logging
import os
import sqlite3
import time

from gcs.base.quantities import format_size
from gcs.storage.reserve import DiskReserve, free_bytes

log = logging.getLogger(__name__)

_SPARE_PAGES = 4096
_PAGES_PER_VACUUM, _PAGES_FREED_AT_ONCE = 1024, 16
_VACUUM_SECONDS = 0.015  # Each page costs a search of the free list, however long that is.
_PRICED_BYTES = 256 << 10
_LOG_STEP_BYTES = 32 << 10


class Disk:
    def __init__(self, connection: sqlite3.Connection, path: str, reserve_size: int) -> None:
        self._connection = connection
        self._path = path
        self._reserve = DiskReserve(os.path.dirname(path), reserve_size)
        self._tries = 0
        self._warned = False

    @property
    def full(self) -> bool:
        return self._reserve.spent

    def size(self) -> int:
        paths = (self._path, self._path + "-wal")
        return sum(os.path.getsize(path) for path in paths if os.path.exists(path))

    def has_room_for(self, size: int) -> bool:
        return not self.full and size < self._free_bytes()

    def refusal(self, size: int) -> str | None:
        """Why new work of `size` bytes cannot be stored, or None if it can."""
        # A row is written twice: to the log, and from there to the file.
        if self.full or (size > _PRICED_BYTES and 2 * size > self._free_bytes()):
            return (
                f"The disk of the Ray control store is full: {format_size(self._free_bytes())} "
                f"free for {self._path}. Free some space and try again."
            )
        return None

    def tick(self) -> None:
        """Call between transactions."""
        was_full = self.full
        self._reserve.refill()
        if was_full and not self.full:
            log.info("The disk has room again.")
            self._warned = False
        # On a full disk, free pages inside the file are space that nothing else can take.
        if not self.full and self._run("PRAGMA freelist_count") > _SPARE_PAGES:
            self._vacuum()

    def make_room(self, uncommitted_bytes: int) -> bool:
        """Call when the disk is full and no transaction is open. False if nothing is left."""
        if not self._warned:
            self._warned = True
            log.warning("The disk is full. Using the reserve, and giving up history and new work.")
        # Once it is copied into the file, the log's space can be written again. Only if that
        # is not enough does the log get more.
        pages = self._run("PRAGMA page_count") * self._run("PRAGMA page_size")
        wanted = max(0, pages - os.path.getsize(self._path))
        if self._tries:
            wanted += uncommitted_bytes + (_LOG_STEP_BYTES << min(self._tries, 30))
        had_reserve = self._reserve.spend(wanted)
        self._run("PRAGMA wal_checkpoint(PASSIVE)")
        self._tries += 1
        return had_reserve or self._tries <= 2

    def committed(self) -> None:
        self._tries = 0

    def _vacuum(self) -> None:
        deadline = time.monotonic() + _VACUUM_SECONDS
        try:
            for _ in range(_PAGES_PER_VACUUM // _PAGES_FREED_AT_ONCE):
                # On Python 3.11, `execute` would free one page only.
                self._connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_FREED_AT_ONCE})")
                if time.monotonic() > deadline:
                    break
        except sqlite3.OperationalError as error:
            log.warning("Cannot shrink the store: %s.", error)

    def _free_bytes(self) -> int:
        return free_bytes(os.path.dirname(self._path))

    def _run(self, sql: str) -> int:
        try:
            rows = self._connection.execute(sql).fetchall()
        except sqlite3.OperationalError as error:
            log.warning("%s failed: %s.", sql, error)
            return 0
        return int(rows[0][0]) if rows and rows[0] else 0

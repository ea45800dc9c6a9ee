"""Copies of the store for `gcs backup`, which fetches one in pieces and writes it on its side."""

import asyncio
import contextlib
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable

from gcs.base.errors import BadRequestError, CallError, GrpcCode
from gcs.base.quantities import format_size
from gcs.storage.disk import Disk
from gcs.storage.schema import open_snapshot

PIECE_BYTES = 1 << 20
_DRAFT_NAME = ".backup"
_ABANDONED_AFTER_SECONDS = 30.0


class Backups:
    """There is one copy at a time. It lies beside the store, and has no name once it is whole."""

    def __init__(self, path: str, disk: Disk) -> None:
        self._path = path
        self._disk = disk
        self._draft = os.path.join(os.path.dirname(path), _DRAFT_NAME)
        self._id = ""
        self._descriptor: int | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._remove_draft()  # A crash may have left one.

    def start(
        self, done: Callable[[str, int], object], failed: Callable[[Exception], object]
    ) -> str:
        """Copy what is committed, on a thread. `done` gets the copy's id and size."""
        if self._id:
            raise _refusal("Another backup is under way. Try again when it has ended.")
        if not self._disk.has_room_for(size := self._disk.size()):
            raise _refusal(
                f"The server's disk has no room for a temporary copy of {format_size(size)} "
                f"beside {self._path}. Free some space and try again."
            )
        self._id = secrets.token_hex(8)
        loop = asyncio.get_running_loop()

        def copy() -> None:
            try:
                loop.call_soon_threadsafe(self._copied, self._copy(), done)
            except Exception as error:
                loop.call_soon_threadsafe(self._release)
                loop.call_soon_threadsafe(failed, _refusal(f"Cannot copy the store: {error}."))

        threading.Thread(target=copy, name="backup", daemon=True).start()
        return self._id

    def read(self, copy_id: str, offset: int) -> bytes:
        if copy_id != self._id or self._descriptor is None:
            raise _refusal("The server no longer has this backup. Start it again.")
        if not 0 <= offset <= os.fstat(self._descriptor).st_size:
            raise BadRequestError("The offset lies outside the backup.")
        self._expire_later()
        return os.pread(self._descriptor, PIECE_BYTES, offset)

    def end(self, copy_id: str) -> None:
        if copy_id == self._id and self._descriptor is not None:
            self._release()

    def _copy(self) -> int:
        descriptor = os.open(self._draft, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600)
        try:
            with (
                contextlib.closing(open_snapshot(self._path)) as snapshot,
                contextlib.closing(sqlite3.connect(self._draft)) as draft,
            ):
                draft.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
                snapshot.backup(draft)  # Page by page, and without the interpreter's lock.
        except Exception:
            os.close(descriptor)
            raise
        finally:
            self._remove_draft()
        return descriptor

    def _copied(self, descriptor: int, done: Callable[[str, int], object]) -> None:
        self._descriptor = descriptor
        self._expire_later()
        done(self._id, os.fstat(descriptor).st_size)

    def _expire_later(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        loop = asyncio.get_running_loop()
        self._expiry = loop.call_later(_ABANDONED_AFTER_SECONDS, self._release)

    def _release(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        if self._descriptor is not None:
            # Freeing a large file's blocks takes the kernel a while.
            threading.Thread(target=os.close, args=(self._descriptor,), daemon=True).start()
        self._id, self._descriptor, self._expiry = "", None, None

    def _remove_draft(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._draft + suffix)


def _refusal(message: str) -> CallError:
    return CallError(GrpcCode.FAILED_PRECONDITION, message)

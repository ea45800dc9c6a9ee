"""The store's folder: whose it is, its lock, and what state its file is in."""

import fcntl
import os
import time
from typing import NamedTuple

from gcs.base.errors import StartupError

FILE_NAME = "gcs.sqlite3"
SESSION_FILE_NAME = "session_name"
"""Ray reads it from a durable folder before it starts the server."""
_ALLOWED_NAMES = (f"{FILE_NAME}-", f"{FILE_NAME}.damaged", SESSION_FILE_NAME, "lost+found", ".")
_RAYS_NAMES = {"kv", "tables"}
_LOCK_TIMEOUT_SECONDS = 2.0


class Location(NamedTuple):
    folder: str
    is_restart: bool = False
    """A server has served from it under this supervisor, so the store must be there."""
    redis_epoch: int | None = None
    """That server's."""
    is_promoted: bool = False
    """This process has just been elected, and has left the file equal to Redis."""


def claim_folder(folder: str) -> int:
    """Make sure that `folder` is ours alone. It is until the returned descriptor is closed."""
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        names = os.listdir(folder)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise StartupError(f"Cannot use {folder} for the store: {error.strerror}.") from None
    try:
        _refuse_foreign(folder, names)
        _lock(folder, descriptor)
    except StartupError:
        os.close(descriptor)
        raise
    return descriptor


def check_folder(folder: str) -> None:
    """Raises as `claim_folder` would, but creates nothing."""
    existing = folder
    while not os.path.lexists(existing):
        existing = os.path.dirname(existing)
    if not os.path.isdir(existing) or not os.access(existing, os.R_OK | os.W_OK | os.X_OK):
        raise StartupError(
            f"Cannot use {folder} for the store: {existing} is not a folder that this user may "
            "write to. Change its owner, or choose another folder."
        )
    if existing == folder:
        os.close(claim_folder(folder))


def is_in_use(folder: str) -> bool:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _refuse_foreign(folder: str, names: list[str]) -> None:
    if FILE_NAME in names:
        if theirs := sorted(set(names) & _RAYS_NAMES):
            raise StartupError(
                f"{folder} has also been used by Ray's own server ({', '.join(theirs)}), so "
                f"{FILE_NAME} may be out of date. It was left untouched; choose an empty folder."
            )
        return
    if foreign := sorted(name for name in names if not name.startswith(_ALLOWED_NAMES)):
        raise StartupError(
            f"{folder} is not a lean-gcs store: it has no {FILE_NAME}, but holds "
            f"{', '.join(foreign[:3])}. It was left untouched; choose an empty folder."
        )


def _lock(folder: str, descriptor: int) -> None:
    # A server that was just killed may hold the lock for a moment longer.
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise StartupError(f"Another server is using the store in {folder}.") from None
            time.sleep(0.02)
        except OSError as error:
            raise StartupError(f"Cannot lock the store in {folder}: {error.strerror}.") from None

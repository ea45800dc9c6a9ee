"""A file with no name, for bytes that need not outlive the process."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from gcs.storage.reserve import free_bytes

# On a full disk the store gives up history and refuses work, which is worse than to lose these.
_LEFT_FREE_BYTES = 64 << 20


class SpoolFile:
    """A disk that fails is never an error here: the caller keeps the bytes, or does without."""

    def __init__(self, folder: str, disk_is_full: Callable[[], bool]) -> None:
        self._folder = folder
        self._disk_is_full = disk_is_full
        self._file: BinaryIO | None = None
        self.size = 0

    def write(self, offset: int, data: bytes) -> bool:
        if self._disk_is_full():  # What is free then has come from the store's reserve.
            return False
        try:
            growth = offset + len(data) - self.size
            if growth > 0 and free_bytes(self._folder) - growth < _LEFT_FREE_BYTES:
                return False
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            written = os.pwrite(self._file.fileno(), data, offset)
        except OSError:
            return False
        self.size = max(self.size, offset + written)
        return written == len(data)

    def read(self, offset: int, size: int) -> bytes | None:
        with suppress(OSError):
            if self._file and len(data := os.pread(self._file.fileno(), size, offset)) == size:
                return data
        return None

    def clear(self) -> None:
        file, self._file, self.size = self._file, None, 0
        if file:
            with suppress(OSError):
                file.close()

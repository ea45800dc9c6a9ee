"""Disk space held back for the moment when something else fills the disk."""

import os


class DiskReserve:
    def __init__(self, folder: str, size: int) -> None:
        self._folder = folder
        self._size = size
        self._descriptor: int | None = None
        self.spent = False
        """The disk is full, or has not had room for the reserve since it was."""
        self.refill()

    def refill(self) -> None:
        """Take the reserve if the disk has room for it, and for as much again."""
        if self._descriptor is not None:
            return
        disk = os.statvfs(self._folder)
        self.spent = disk.f_bavail * disk.f_frsize < max(2 * self._size, 1 << 20)
        if self.spent or not self._size:
            return
        path = os.path.join(self._folder, ".reserve")
        try:
            self._descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
            os.unlink(path)  # Nameless, it goes when we do, however we go.
            os.posix_fallocate(self._descriptor, 0, self._size)
        except OSError:
            self.spend()

    def spend(self) -> None:
        self.spent = True
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

"""Disk space held back for the moment when something else fills the disk."""

import os

_LEAST_FREE_BYTES = 1 << 20


class DiskReserve:
    def __init__(self, folder: str, size: int) -> None:
        self._folder = folder
        self._size = size
        self._descriptor: int | None = None
        self._held = 0
        self.spent = False
        """The disk is full, or has not had room for the reserve since it was."""
        self.refill()

    def refill(self) -> None:
        """The disk counts as full until it has room for the reserve, and for as much again."""
        if self._held and not self.spent:
            return
        free = free_bytes(self._folder)
        self.spent = free + self._held < max(2 * self._size, _LEAST_FREE_BYTES)
        # What little there is would otherwise go to whatever is filling the disk.
        size = min(self._size, self._held + max(0, free - _LEAST_FREE_BYTES))
        if size <= self._held:
            return
        try:
            if self._descriptor is None:
                path = os.path.join(self._folder, ".reserve")
                self._descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
                os.unlink(path)  # Nameless, it goes when we do, however we go.
            os.posix_fallocate(self._descriptor, 0, size)
            self._held = size
        except OSError:
            self.spend(0)

    def spend(self, size: int) -> bool:
        """Free only `size` bytes, since others would take the rest. False if none was left."""
        self.spent = True
        held, self._held = self._held, max(0, self._held - size)
        if self._descriptor is not None:
            os.ftruncate(self._descriptor, self._held)
        return held > 0


def free_bytes(folder: str) -> int:
    try:
        disk = os.statvfs(folder)
    except FileNotFoundError:  # The store's own check sees to that within a second.
        return 0
    return disk.f_bavail * disk.f_frsize

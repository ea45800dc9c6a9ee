"""Hands freed memory back to the operating system, under jemalloc or glibc."""

import ctypes

from gcs.base.ledger import Ledger, Usage

_ALL_JEMALLOC_ARENAS = 4096
_M_MMAP_THRESHOLD = -3
_LARGE_BLOCK_BYTES = 64 << 10


class Allocator:
    def __init__(self, ledger: Ledger) -> None:
        process = ctypes.CDLL(None)
        self._mallctl = getattr(process, "mallctl", None)
        self._malloc_trim = getattr(process, "malloc_trim", None)
        self.name = "jemalloc" if self._mallctl else "libc"
        if not self._mallctl and hasattr(process, "mallopt"):
            # Otherwise large requests stay in the heaps of gRPC's threads, out of our reach.
            process.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        self._metadata_bytes = self._metadata_at_start = self._read_metadata()
        ledger.open("allocator", self.usage)

    def usage(self) -> Usage:
        """jemalloc's own records grow to about 3% of the highest RSS, and never shrink."""
        return Usage(1, self._metadata_bytes - self._metadata_at_start)

    def release(self) -> None:
        if self._mallctl:
            for action in (b"thread.tcache.flush", b"arena.%d.purge" % _ALL_JEMALLOC_ARENAS):
                self._mallctl(action, None, None, None, ctypes.c_size_t(0))
            self._metadata_bytes = self._read_metadata()
        elif self._malloc_trim:
            self._malloc_trim(ctypes.c_size_t(0))

    def _read_metadata(self) -> int:
        if not self._mallctl:
            return 0
        value, size = ctypes.c_uint64(), ctypes.c_size_t(8)
        self._mallctl(b"epoch", None, None, ctypes.byref(value), size)  # Refreshes its statistics.
        self._mallctl(b"stats.metadata", ctypes.byref(value), ctypes.byref(size), None, None)
        return value.value

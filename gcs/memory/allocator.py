"""Hands freed memory back to the operating system, under jemalloc or glibc."""

import ctypes

_ALL_JEMALLOC_ARENAS = 4096
_M_MMAP_THRESHOLD = -3
_READ_BUFFER_BYTES = 64 << 10


class Allocator:
    def __init__(self) -> None:
        process = ctypes.CDLL(None)
        self._mallctl = getattr(process, "mallctl", None)
        self._malloc_trim = getattr(process, "malloc_trim", None)
        self.name = "jemalloc" if self._mallctl else "libc"
        self._is_eager = False
        if not self._mallctl and hasattr(process, "mallopt"):
            # glibc cannot turn eager later: it would go on reusing what its heap has.
            process.mallopt(_M_MMAP_THRESHOLD, _READ_BUFFER_BYTES)

    def release(self) -> None:
        if self._mallctl:
            self._control("thread.tcache.flush")
            self._control(f"arena.{_ALL_JEMALLOC_ARENAS}.purge")
        elif self._malloc_trim:
            self._malloc_trim(ctypes.c_size_t(0))

    def set_eager(self, is_eager: bool) -> None:
        """While eager it keeps no freed pages for reuse, so a new buffer is only resident once it
        is written to. That costs page faults."""
        if self._mallctl and is_eager != self._is_eager:
            self._is_eager = is_eager
            usual_ms = self._control("opt.dirty_decay_ms", read=True)
            self._control("arena.0.dirty_decay_ms", write=0 if is_eager else usual_ms)

    def _control(self, name: str, *, read: bool = False, write: int | None = None) -> int:
        assert self._mallctl
        value = ctypes.c_ssize_t(write or 0)
        size = ctypes.c_size_t(ctypes.sizeof(value))
        old = (ctypes.byref(value), ctypes.byref(size)) if read else (None, None)
        new = (None, ctypes.c_size_t(0)) if write is None else (ctypes.byref(value), size)
        self._mallctl(name.encode(), *old, *new)
        return value.value

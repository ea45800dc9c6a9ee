"""What the operating system knows about our memory."""

import os
from collections.abc import Iterator

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


def memory_limit() -> int:
    """The memory of the container or, if that is less or there is none, of the machine."""
    limits = [os.sysconf("SC_PHYS_PAGES") * _PAGE_BYTES]
    for path in _cgroup_limit_files():
        try:
            with open(path) as file:
                limits.append(int(file.read()))
        except (OSError, ValueError):  # Another cgroup version, or the word "max".
            continue
    return min(limits)


def _cgroup_limit_files() -> Iterator[str]:
    try:
        with open("/proc/self/cgroup") as file:
            groups = [line.rstrip("\n").split(":", 2)[-1] for line in file]
    except OSError:
        groups = []
    for group in {"/", *groups}:
        parts = group.rstrip("/").split("/")
        for depth in range(len(parts)):
            folder = "/".join(parts[: depth + 1])
            yield f"/sys/fs/cgroup{folder}/memory.max"
            yield f"/sys/fs/cgroup/memory{folder}/memory.limit_in_bytes"


class ResidentMemory:
    """Reads the RSS of some processes, through descriptors that stay open."""

    def __init__(self, pids: list[int]) -> None:
        self._descriptors = [os.open(f"/proc/{pid}/statm", os.O_RDONLY) for pid in pids]

    def __call__(self) -> int:
        pages = sum(int(os.pread(fd, 128, 0).split()[1]) for fd in self._descriptors)
        return pages * _PAGE_BYTES


def open_descriptors() -> int:
    # From Linux 6.2 the folder's size is the count, which saves listing it.
    return os.stat("/proc/self/fd").st_size or len(os.listdir("/proc/self/fd")) - 1

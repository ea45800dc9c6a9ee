"""Memory and CPU of a process tree, as the kernel counts them."""

import contextlib
import re
import threading
import time
from pathlib import Path

import psutil

_SAMPLE_PERIOD_S = 0.1
_SAMPLES_PER_TREE_SCAN = 5
_MEMORY_LINES = re.compile(r"VmHWM:\s+(\d+) kB\nVmRSS:\s+(\d+) kB")


class TreeMeter:
    """The peak is the sum of the live processes' high-water marks, so no spike escapes it."""

    def __init__(self, root_pid: int) -> None:
        self.root_pid = root_pid
        self.peak_rss_bytes = 0
        self.high_water_bytes = 0  # Of the processes that run now.
        self.timeline: list[tuple[float, int]] = []
        self._began = time.perf_counter()
        self._pids: list[int] = []
        self._cpu_s_by_pid: dict[int, float] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._sample_until_stopped, daemon=True)

    @property
    def elapsed_s(self) -> float:
        return time.perf_counter() - self._began

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def follow(self, root_pid: int) -> None:
        """The server was started anew."""
        self.root_pid = root_pid
        self._sample(scan_tree=True)

    def rss_bytes(self) -> int:
        return self._sample(scan_tree=True)

    def reset_high_water(self) -> None:
        """`high_water_bytes` starts anew, and `peak_rss_bytes` stays."""
        self._sample(scan_tree=True)
        for pid in self._pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")

    def cpu_s(self) -> float:
        """User and system time of every process seen so far, those that have exited included."""
        self._sample(scan_tree=not self._pids)
        with self._lock:
            return sum(self._cpu_s_by_pid.values())

    def _sample_until_stopped(self) -> None:
        while True:
            rss_bytes = self._sample(scan_tree=len(self.timeline) % _SAMPLES_PER_TREE_SCAN == 0)
            self.timeline.append((round(self.elapsed_s, 2), rss_bytes))
            if self._stopped.wait(_SAMPLE_PERIOD_S):
                return

    def _sample(self, *, scan_tree: bool) -> int:
        with self._lock:
            if scan_tree:
                with contextlib.suppress(psutil.NoSuchProcess):
                    children = psutil.Process(self.root_pid).children(recursive=True)
                    self._pids = [self.root_pid, *(child.pid for child in children)]
            high_water_kib = rss_kib = 0
            for pid in self._pids:
                with contextlib.suppress(OSError):  # It has just exited.
                    if lines := _MEMORY_LINES.search(Path(f"/proc/{pid}/status").read_text()):
                        high_water_kib += int(lines[1])
                        rss_kib += int(lines[2])
                        self._cpu_s_by_pid[pid] = time.clock_gettime(_cpu_clock(pid))
            self.high_water_bytes = high_water_kib * 1024
            self.peak_rss_bytes = max(self.peak_rss_bytes, self.high_water_bytes)
            return rss_kib * 1024


def _cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) returns. The ticks in /proc are too coarse for an idle server."""
    return ~pid << 3 | 2


def own_wait_for_core_s() -> float:
    """How long this thread has been ready to run while others had the cores."""
    _, waiting_ns, _ = Path("/proc/thread-self/schedstat").read_text().split()
    return int(waiting_ns) / 1e9


def disk_bytes(directory: Path) -> int:
    total = 0
    for path in directory.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.lstat().st_blocks * 512
    return total

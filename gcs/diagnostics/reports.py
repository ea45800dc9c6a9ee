"""Reports that the server writes by itself, when memory nears the budget or the loop stalls.

Each is written at once with what is at hand, since the process may not last, and then completed.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable

from gcs.base.json_types import Json
from gcs.base.log import logging_failure
from gcs.base.quantities import format_size
from gcs.diagnostics.memory_report import MemoryReport
from gcs.diagnostics.report_folder import ReportFolder
from gcs.diagnostics.scans import run_in_slices
from gcs.diagnostics.status import StatusReport
from gcs.diagnostics.watchdog import Watchdog
from gcs.memory.governor import Governor
from gcs.ports.clock import TICK_SECONDS
from gcs.settings.definition import Settings

log = logging.getLogger(__name__)

_CALM_SECONDS = 600
"""Shedding holds memory right at the line. A new report needs this long below it first."""
_WINDOW_SECONDS = 1800
_TOP = 20


class Reports:
    def __init__(
        self,
        log_dir: str,
        settings: Settings,
        governor: Governor,
        status: StatusReport,
        memory: MemoryReport,
    ) -> None:
        self._is_wanted = bool(log_dir and settings.max_reports)
        self._is_started = False
        self._stall_seconds = settings.stall_report_after
        self._governor = governor
        self._status = status
        self._memory = memory
        self._folder = ReportFolder(log_dir, settings.max_reports)
        self._watchdog = Watchdog(settings.stall_report_after + TICK_SECONDS, self._stall_began)
        self._call_soon: Callable[..., object] = asyncio.get_running_loop().call_soon
        self._last_near = float("-inf")
        self._cpu_at_tick = time.thread_time()
        self._stall_lock = threading.Lock()
        self._stall_ended = 0.0
        self._open_stall: tuple[str, list[str]] | None = None
        """The path and the stack of a report on a stall that is not over."""

    def start(self) -> None:
        if self._is_wanted:
            self._is_started = True
            self._watchdog.start()
            if self._governor.is_near_budget:
                self.near_budget()

    def tick(self, lag: float) -> None:
        if not self._is_started:
            return
        self._watchdog.beat()
        cpu_before, self._cpu_at_tick = self._cpu_at_tick, time.thread_time()
        if self._governor.is_near_budget:
            self._last_near = time.monotonic()
        if self._open_stall or lag >= self._stall_seconds:
            self._stalled(lag, self._cpu_at_tick - cpu_before)

    @logging_failure("report on memory")
    def near_budget(self) -> None:
        if not self._is_started:
            return
        last_near, self._last_near = self._last_near, time.monotonic()
        if self._last_near - last_near < _CALM_SECONDS:
            return
        governor = self._governor
        status = self._status.describe()  # Before anything is shed.
        name, account = max(status["accounts"].items(), key=lambda item: item[1]["bytes"])
        summary = (
            f"Memory nears the budget: {format_size(governor.rss)} of "
            f"{format_size(governor.budget)}. The largest account is {name}, "
            f"with {format_size(account['bytes'])}."
        )
        path = self._folder.new_path("memory")
        report: Json = {"summary": summary, "status": status}
        self._folder.write(path, report)
        log.warning("%s See %s.", summary, path)

        def complete(holdings: Json) -> None:
            del holdings["history"]
            self._folder.write(path, {"summary": summary, "holdings": holdings} | report)

        def failed(error: Exception) -> None:
            log.error("Cannot complete the report %s.", path, exc_info=error)

        steps = self._memory.describe(_WINDOW_SECONDS, _TOP)
        self._call_soon(run_in_slices, steps, complete, failed)

    def _stall_began(self, seconds: float, stack: list[str]) -> None:
        """Runs on the watchdog's thread, so it must not look at the tables."""
        with self._stall_lock:
            if time.monotonic() - seconds / 2 < self._stall_ended:
                return  # The whole process was stopped, and the loop woke first.
            path = self._folder.new_path("stall")
            self._open_stall = path, stack
            summary = f"The event loop has been stalled for {seconds:.1f} s, and still is."
            self._folder.write(path, {"summary": summary, "stack": stack})

    @logging_failure("report a stall")
    def _stalled(self, seconds: float, cpu_seconds: float) -> None:
        with self._stall_lock:
            path, stack = self._open_stall or (self._folder.new_path("stall"), [])
            self._open_stall, self._stall_ended = None, time.monotonic()
        cause = (
            "It was computing"
            if cpu_seconds > seconds / 2
            else "It was mostly not running: waiting for the disk, short of CPU, or stopped"
        )
        summary = f"The event loop stalled for {seconds:.1f} s. {cause}."
        report = {
            "summary": summary,
            "stall_seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "stack": stack,
            "status": self._status.describe(),
        }
        self._folder.write(path, report)
        log.warning("%s See %s.", summary, path)

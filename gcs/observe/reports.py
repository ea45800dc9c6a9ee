"""Reports that the server writes by itself, when memory nears the budget or the loop stalls.

Each is written at once with what is at hand, since the process may not last, and then completed.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from gcs.observe.holdings import describe_holdings
from gcs.observe.log import logging_failure
from gcs.observe.report_folder import ReportFolder
from gcs.observe.status import describe_status
from gcs.observe.steps import Json, run_in_slices
from gcs.observe.vitals import Vitals
from gcs.observe.watchdog import Watchdog
from gcs.runtime.clock import TICK_SECONDS
from gcs.settings.quantities import format_size

if TYPE_CHECKING:
    from gcs.runtime.app import App

log = logging.getLogger(__name__)

_CALM_SECONDS = 600
"""Shedding holds memory right at the line. Only after this long below it is nearing news again."""
_WINDOW_SECONDS = 1800
_TOP = 20


class Reports:
    def __init__(self, app: "App", vitals: Vitals) -> None:
        self._app = app
        self._vitals = vitals
        self._folder = ReportFolder(app.flags.log_dir, app.settings.max_reports)
        self._watchdog = Watchdog(app.settings.stall_report_after + TICK_SECONDS, self._stalling)
        self._call_soon: Callable[..., object] = asyncio.get_running_loop().call_soon
        self._last_near = float("-inf")
        self._cpu_at_tick = time.thread_time()
        self._stall_lock = threading.Lock()
        self._stall_ended = 0.0
        self._open_stall: tuple[str, list[str]] | None = None
        """The path and the stack of a report on a stall that is not over."""

    def start(self) -> None:
        if not self._app.flags.log_dir or not self._app.settings.max_reports:
            return
        self._app.governor.on_near.append(self._near_budget)
        self._app.clock.on_tick.append(self._tick)
        self._watchdog.start()
        if self._app.governor.is_near:
            self._near_budget()

    def _tick(self) -> None:
        self._watchdog.beat()
        cpu_before, self._cpu_at_tick = self._cpu_at_tick, time.thread_time()
        if self._app.governor.is_near:
            self._last_near = time.monotonic()
        if self._open_stall or self._app.clock.lag >= self._app.settings.stall_report_after:
            self._stalled(self._app.clock.lag, self._cpu_at_tick - cpu_before)

    @logging_failure("report on memory")
    def _near_budget(self) -> None:
        last_near, self._last_near = self._last_near, time.monotonic()
        if self._last_near - last_near < _CALM_SECONDS:
            return
        governor = self._app.governor
        status = describe_status(self._app, self._vitals)  # Before anything is shed.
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

        steps = describe_holdings(self._app, self._vitals, _WINDOW_SECONDS, _TOP)
        self._call_soon(run_in_slices, steps, complete, failed)

    def _stalling(self, seconds: float, stack: list[str]) -> None:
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
            "status": describe_status(self._app, self._vitals),
        }
        self._folder.write(path, report)
        log.warning("%s See %s.", summary, path)

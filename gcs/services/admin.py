"""`lean_gcs.Admin`: what the operator's commands ask. Requests and replies are JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gcs.base.errors import BadRequestError
from gcs.base.json_types import Json
from gcs.diagnostics.memory_report import MemoryReport
from gcs.diagnostics.profiling.limits import CPU_FORMATS, HIGHEST_RATE, LONGEST_SECONDS
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.status import StatusReport
from gcs.memory.governor import Governor
from gcs.ports.clock import Clock
from gcs.ports.replies import Reply
from gcs.services.admin_methods import ScanLimit, admin_routes, json_method, require_range
from gcs.transport.methods import Routes

if TYPE_CHECKING:
    from gcs.diagnostics.profiling.profiler import Profiler
    from gcs.diagnostics.profiling.tracking import Capture

_MAX_ROWS = 1000


@dataclass(frozen=True, slots=True)
class _StatusArguments:
    buckets: bool = False


@dataclass(frozen=True, slots=True)
class _MemoryArguments:
    window_seconds: float = 1800
    top: int = 10


@dataclass(frozen=True, slots=True)
class _WhyArguments:
    subject: str


@dataclass(frozen=True, slots=True)
class _WaitsArguments:
    top: int = 10


@dataclass(frozen=True, slots=True)
class _MemoryProfileArguments:
    seconds: float
    leaks: bool = False


@dataclass(frozen=True, slots=True)
class _CpuProfileArguments:
    seconds: int
    format: str = "flamegraph"
    rate: int = 100
    native: bool = False


class AdminService:
    def __init__(
        self,
        clock: Clock,
        governor: Governor,
        status: StatusReport,
        memory: MemoryReport,
        describe_waits: Callable[[int], Scan],
        explain: Callable[[str], Scan],
        capture_from_start: "Capture | None",
    ) -> None:
        self._clock = clock
        self._governor = governor
        self._status_report = status
        self._memory_report = memory
        self._describe_waits = describe_waits
        self._explain = explain
        self._scans = ScanLimit()
        self._started_profiler: Profiler | None = None
        if capture_from_start:
            self._profiler(capture_from_start)

    def routes(self) -> Routes:
        return admin_routes(
            GetStatus=json_method(self._status, _StatusArguments),
            GetMemory=json_method(self._memory, _MemoryArguments),
            GetWaits=json_method(self._waits, _WaitsArguments),
            Why=json_method(self._why, _WhyArguments),
            ProfileMemory=json_method(self._profile_memory, _MemoryProfileArguments),
            ProfileCpu=json_method(self._profile_cpu, _CpuProfileArguments),
        )

    def _profiler(self, capture_from_start: "Capture | None" = None) -> "Profiler":
        from gcs.diagnostics.profiling.profiler import Profiler  # Most servers never need it.

        if self._started_profiler is None:
            self._started_profiler = Profiler(self._clock, self._governor, capture_from_start)
        return self._started_profiler

    def _status(self, arguments: _StatusArguments, call: Reply) -> Json:
        self._governor.check()
        self._governor.tick()  # What was freed a moment ago would show as unexplained.
        profile = self._started_profiler.running if self._started_profiler else None
        return self._status_report.describe(buckets=arguments.buckets) | {"profile": profile}

    def _memory(self, arguments: _MemoryArguments, call: Reply) -> Scan:
        require_range("top", arguments.top, 1, _MAX_ROWS)
        require_range("window_seconds", arguments.window_seconds, 0, 1e9)
        self._governor.check()
        return self._scans.limit(
            self._memory_report.describe(arguments.window_seconds, arguments.top)
        )

    def _waits(self, arguments: _WaitsArguments, call: Reply) -> Scan:
        require_range("top", arguments.top, 1, _MAX_ROWS)
        return self._scans.limit(self._describe_waits(arguments.top))

    def _why(self, arguments: _WhyArguments, call: Reply) -> Scan:
        return self._scans.limit(self._explain(arguments.subject))

    def _profile_memory(self, arguments: _MemoryProfileArguments, call: Reply) -> None:
        require_range("seconds", arguments.seconds, 0, LONGEST_SECONDS)
        self._profiler().profile_memory(call, arguments.seconds, leaks=arguments.leaks)

    def _profile_cpu(self, arguments: _CpuProfileArguments, call: Reply) -> None:
        require_range("seconds", arguments.seconds, 1, LONGEST_SECONDS)
        require_range("rate", arguments.rate, 1, HIGHEST_RATE)
        if arguments.format not in CPU_FORMATS:
            raise BadRequestError(f"The argument format must be {' or '.join(CPU_FORMATS)}.")
        options = {"format": arguments.format, "rate": arguments.rate, "native": arguments.native}
        self._profiler().profile_cpu(call, arguments.seconds, options)

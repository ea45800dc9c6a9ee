"""`lean_gcs.Admin`: what the operator's commands ask. Requests and replies are JSON."""

import asyncio
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gcs.errors import BadRequestError, CallError, GrpcCode
from gcs.observe.holdings import describe_holdings
from gcs.observe.profiling.limits import CPU_FORMATS, HIGHEST_RATE, LONGEST_SECONDS
from gcs.observe.reports import Reports
from gcs.observe.status import describe_status
from gcs.observe.steps import Json, Steps
from gcs.observe.vitals import Vitals
from gcs.rpc.methods import Routes
from gcs.services.admin_methods import admin_routes, json_method
from gcs.tables.ports import Reply

if TYPE_CHECKING:
    from gcs.observe.profiling.profiler import Profiler
    from gcs.runtime.app import App

_MOST_ROWS = 1000
_MOST_SCANS = 4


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
    """It also starts what is always on. What only an operator needs is imported on use."""

    def __init__(self, app: "App") -> None:
        self._app = app
        self._vitals = Vitals(app)
        self._scans = 0
        if app.settings.metrics_port:
            from gcs.observe.metrics_endpoint import MetricsEndpoint

            self._endpoint = MetricsEndpoint(app, self._vitals)
        # Once the start is over, so that the first sample is of a server at rest.
        asyncio.get_running_loop().call_soon(self._start_watching)

    def routes(self) -> Routes:
        return admin_routes(
            GetStatus=json_method(self._status, _StatusArguments),
            GetMemory=json_method(self._memory, _MemoryArguments),
            GetWaits=json_method(self._waits, _WaitsArguments),
            Why=json_method(self._why, _WhyArguments),
            ProfileMemory=json_method(self._profile_memory, _MemoryProfileArguments),
            ProfileCpu=json_method(self._profile_cpu, _CpuProfileArguments),
        )

    def _start_watching(self) -> None:
        self._vitals.start()
        Reports(self._app, self._vitals).start()
        if self._app.settings.profile_from_start:
            self._profiler.adopt_capture_from_start()

    @cached_property
    def _profiler(self) -> "Profiler":
        from gcs.observe.profiling.profiler import Profiler

        return Profiler(self._app)

    def _status(self, arguments: _StatusArguments, call: Reply) -> Json:
        self._app.governor.check()
        self._app.governor.tend()  # What was freed a moment ago would show as unexplained.
        status = describe_status(self._app, self._vitals, buckets=arguments.buckets)
        return status | {"profile": self._profiler.running if "_profiler" in vars(self) else None}

    def _memory(self, arguments: _MemoryArguments, call: Reply) -> Steps:
        _require("top", arguments.top, 1, _MOST_ROWS)
        _require("window_seconds", arguments.window_seconds, 0, 1e9)
        self._app.governor.check()
        return self._one_of_few(
            describe_holdings(self._app, self._vitals, arguments.window_seconds, arguments.top)
        )

    def _waits(self, arguments: _WaitsArguments, call: Reply) -> Steps:
        from gcs.observe.waits import describe_waits

        _require("top", arguments.top, 1, _MOST_ROWS)
        return self._one_of_few(describe_waits(self._app, arguments.top))

    def _why(self, arguments: _WhyArguments, call: Reply) -> Json:
        from gcs.observe.why.lookup import explain

        return explain(self._app.cluster, arguments.subject)

    def _profile_memory(self, arguments: _MemoryProfileArguments, call: Reply) -> None:
        _require("seconds", arguments.seconds, 0, LONGEST_SECONDS)
        self._profiler.profile_memory(call, arguments.seconds, leaks=arguments.leaks)

    def _profile_cpu(self, arguments: _CpuProfileArguments, call: Reply) -> None:
        _require("seconds", arguments.seconds, 1, LONGEST_SECONDS)
        _require("rate", arguments.rate, 1, HIGHEST_RATE)
        if arguments.format not in CPU_FORMATS:
            raise BadRequestError(f"The argument format must be {' or '.join(CPU_FORMATS)}.")
        options = {"format": arguments.format, "rate": arguments.rate, "native": arguments.native}
        self._profiler.profile_cpu(call, arguments.seconds, options)

    def _one_of_few(self, steps: Steps) -> Steps:
        if self._scans >= _MOST_SCANS:
            raise CallError(
                GrpcCode.RESOURCE_EXHAUSTED, f"{_MOST_SCANS} scans are running. Try again soon."
            )
        self._scans += 1
        try:
            return (yield from steps)
        finally:
            self._scans -= 1


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise BadRequestError(f"The argument {name} must be from {least:g} to {most:g}.")

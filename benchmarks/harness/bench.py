"""What a scenario works with: the fleet, the scale, timed phases and checks."""

import asyncio
import json
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from google.protobuf.wrappers_pb2 import StringValue

from benchmarks.fleet.cluster import Cluster
from benchmarks.harness.meter import TreeMeter, own_wait_for_core_s
from benchmarks.harness.server import Server
from benchmarks.harness.spec import RunSpec
from benchmarks.results import OURS, Phase, StatusSample
from benchmarks.sizes import mib

T = TypeVar("T")

_SATURATED_SHARE = 0.9
_WAIT_TIMEOUT_S = 60
_GROWTH_TO_EXPLAIN_BYTES = 50 << 20
_EXPLAINED_SHARE = 0.85


class CheckFailedError(Exception):
    """A scenario's work did not happen as it should have."""


def check(holds: object, failure: str) -> None:
    if not holds:
        raise CheckFailedError(failure)


def check_count(what: str, found: int, expected: int) -> None:
    check(found == expected, f"expected {expected:,} {what}, found {found:,}")


async def until(holds: Callable[[], object], what: str) -> None:
    give_up_at = time.monotonic() + _WAIT_TIMEOUT_S
    while not holds():
        check(time.monotonic() < give_up_at, f"waited {_WAIT_TIMEOUT_S} s in vain until {what}")
        await asyncio.sleep(0.01)


class Tally:
    """The operations of one phase, as they complete."""

    def __init__(self, name: str, expected: int = 0) -> None:
        self.name = name
        self.expected = expected
        self.operations = 0
        self.latencies_s: list[float] = []

    async def timed(self, work: Awaitable[T], operations: int = 1) -> T:
        started = time.perf_counter()
        result = await work
        self.latencies_s.append(time.perf_counter() - started)
        self.operations += operations
        return result

    async def repeat(
        self, operation: Callable[[int], Awaitable[T]], count: int, concurrency: int
    ) -> list[T]:
        """Time `operation(0)` to `operation(count - 1)`, with `concurrency` under way at once."""
        indexes = iter(range(count))
        results: dict[int, T] = {}

        async def take_turns() -> None:
            for index in indexes:
                results[index] = await self.timed(operation(index))

        await asyncio.gather(*(take_turns() for _ in range(concurrency)))
        return [results[index] for index in range(count)]


def percentile_ms(latencies_s: list[float], share: float) -> float:
    return sorted(latencies_s)[math.ceil(share * len(latencies_s)) - 1] * 1000


def fleet_set_pace(fleet_busy: float, fleet_waiting: float, server_busy: float) -> bool:
    """It filled a core, or it always had work and competed with a server that used less."""
    always_had_work = fleet_busy + fleet_waiting >= _SATURATED_SHARE
    return fleet_busy >= _SATURATED_SHARE or (always_had_work and fleet_busy > server_busy)


class Bench:
    def __init__(self, spec: RunSpec, server: Server, meter: TreeMeter, cluster: Cluster) -> None:
        self.server = server
        self.cluster = cluster
        self.meter = meter
        self.facts: dict[str, float] = {}
        self.shortfalls: list[str] = []
        self.phases: list[Phase] = []
        self.status: dict[str, StatusSample] = {}
        self.tally = Tally("starting")
        self._spec = spec

    def scaled(self, full_count: int, at_least: int = 1) -> int:
        return max(at_least, round(full_count * self._spec.scale))

    @asynccontextmanager
    async def phase(self, name: str, expected: int = 0) -> AsyncIterator[Tally]:
        self.tally = tally = Tally(name, expected)
        cpu_before_s = self.meter.cpu_s()
        ran_before_s, waited_before_s = time.thread_time(), own_wait_for_core_s()
        started_s = self.meter.elapsed_s
        yield tally
        seconds = self.meter.elapsed_s - started_s
        fleet_busy = (time.thread_time() - ran_before_s) / seconds
        fleet_waiting = (own_wait_for_core_s() - waited_before_s) / seconds
        cpu_s = self.meter.cpu_s() - cpu_before_s
        latencies_s, operations = tally.latencies_s, tally.operations
        self.phases.append(
            Phase(
                name=name,
                started_s=started_s,
                seconds=seconds,
                operations=operations,
                rate=operations / seconds,
                p50_ms=percentile_ms(latencies_s, 0.5) if latencies_s else None,
                p99_ms=percentile_ms(latencies_s, 0.99) if latencies_s else None,
                server_cpu_s=cpu_s,
                server_cpu_us_per_operation=cpu_s / operations * 1e6 if operations else None,
                server_busy=cpu_s / seconds,
                fleet_busy=fleet_busy,
                fleet_set_pace=fleet_set_pace(fleet_busy, fleet_waiting, cpu_s / seconds),
            )
        )
        self.tally = Tally(f"after {name}")
        fullest = self.status.get("near_peak")
        if fullest is None or self.meter.rss_bytes() > fullest.rss_bytes:
            await self.sample_status("near_peak")
            if fullest and self.status["near_peak"].rss_bytes < fullest.rss_bytes:
                self.status["near_peak"] = fullest  # A reply's buffers had passed for growth.

    async def measure(
        self, name: str, operation: Callable[[int], Awaitable[T]], count: int, concurrency: int
    ) -> list[T]:
        """A phase that only repeats one operation."""
        async with self.phase(name, count) as tally:
            return await tally.repeat(operation, count, concurrency)

    def expect(self, holds: object, shortfall: str) -> None:
        """As `check`, but the run goes on, and keeps its figures."""
        if not holds:
            self.shortfalls.append(shortfall)

    async def serving_pid(self) -> int:
        pid = await self.cluster.gcs.get(b"", b"gcs_pid")
        if pid is None:
            raise CheckFailedError("the server did not write the key gcs_pid")
        return int(pid)

    def check_growth_is_explained(self) -> None:
        start, fullest = self.status.get("start"), self.status.get("near_peak")
        if not (start and fullest):
            return
        grown = fullest.rss_bytes - start.rss_bytes
        if grown > _GROWTH_TO_EXPLAIN_BYTES:
            before, after = (
                sum(account["bytes"] for account in each.status["accounts"].values())
                for each in (start, fullest)
            )
            share = (after - before) / grown
            self.facts["growth that the server accounts for (%)"] = 100 * share
            accounts = fullest.status["accounts"]
            largest = sorted(accounts, key=lambda name: -accounts[name]["bytes"])[:5]
            self.expect(
                share >= _EXPLAINED_SHARE,
                f"the server accounts for {share:.0%} of its growth of {mib(grown)} MiB, most of "
                f"it in { {name: accounts[name] for name in largest} }",
            )

    async def server_status(self) -> dict[str, Any] | None:
        """Our server's counts and accounted bytes. Ray's has no such call."""
        if self._spec.server != OURS:
            return None
        reply = await self.cluster.gcs.call_path("/lean_gcs.Admin/GetStatus")
        status: dict[str, Any] = json.loads(StringValue.FromString(reply).value)
        return status

    async def sample_status(self, moment: str) -> None:
        if (status := await self.server_status()) is not None:
            self.status[moment] = StatusSample(rss_bytes=self.meter.rss_bytes(), status=status)

"""Round after round on one cluster of simulated raylets: traffic, a fault, and an audit."""

import asyncio
import contextlib
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from random import Random

from benchmarks.fleet.gcs_client import ServerAccess
from benchmarks.harness.redis_server import RedisServer
from tests.storage.crash import audit
from tests.storage.crash.audit import ViolationError
from tests.storage.crash.faults import Faults
from tests.storage.crash.fleet import Fleet, quick_to_reconnect, repeating_failed_reads
from tests.storage.crash.head import Head
from tests.storage.crash.pair import Pair, PairFaults
from tests.storage.crash.traffic import Model, Traffic

_ROUND_TIMEOUT_S = 90
_AUDIT_TIMEOUT_S = 30


@dataclass(frozen=True)
class Plan:
    """The seed fixes the faults and what clients choose, but not how processes interleave."""

    faults: tuple[str, ...]
    rounds: int
    seed: int
    uses_redis: bool = False
    has_standby: bool = False
    only_values: bool = False
    defect: str = ""


@dataclass
class Report:
    outcomes: dict[str, Counter] = field(default_factory=dict)
    """By fault, how its rounds went."""
    model: Model = field(default_factory=Model)

    def __str__(self):
        model, rounds = self.model, sum(each.total() for each in self.outcomes.values())
        totals = (
            f"{rounds} rounds, {model.acknowledged_writes} acknowledged writes: "
            f"{len(model.job_numbers)} job ids, {len(model.actors)} actors, "
            f"{len(model.groups)} groups"
        )
        lines = [totals]
        for fault, outcomes in sorted(self.outcomes.items()):
            details = ", ".join(f"{name}: {count}" for name, count in outcomes.items() if name)
            lines.append(f"{outcomes.total():6} {fault:20} {details}".rstrip())
        return "\n".join(lines)


def play(plan, folder, disk):
    with contextlib.ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis")) if plan.uses_redis else None
        head = (Pair if plan.has_standby else Head)(folder, disk, redis, plan.defect)
        stack.enter_context(contextlib.closing(head))
        stack.enter_context(quick_to_reconnect())
        stack.enter_context(repeating_failed_reads())  # The audit notices one in another round.
        head.start()
        return asyncio.run(_Rounds(plan, head, redis, disk).run())


class _Rounds:
    def __init__(self, plan, head, redis, disk):
        self._plan, self._head, self._redis, self._disk = plan, head, redis, disk
        self._report = Report()
        self._stage = "At the start"

    async def run(self):
        fleet = Fleet(ServerAccess(self._head.port, self._head.token))
        work = asyncio.create_task(self._play(fleet))
        tasks = [work]
        if self._plan.has_standby:
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
            tasks.append(asyncio.create_task(self._head.operate(self._report.model)))
        try:
            done, _ = await asyncio.wait(
                [*tasks, fleet.host.failure], return_when="FIRST_COMPLETED"
            )
            done.pop().result()
        except Exception as error:
            error.add_note(f"{self._stage}. The servers printed:\n{self._head.output()[-6000:]}")
            raise
        finally:
            for task in tasks:
                task.cancel()
            self._head.close()  # Threads may be waiting for its servers.
            fleet.host.close()
        return self._report

    async def _play(self, fleet):
        plan, model, random = self._plan, self._report.model, Random(self._plan.seed)
        traffic = Traffic(fleet, await fleet.start(), model, random)
        faults = Faults(self._head, self._redis, self._disk, traffic, model, fleet.gcs, random)
        if plan.has_standby:
            faults = PairFaults(self._head, traffic, random)
        for number, fault in enumerate(_draw(plan.faults, plan.rounds, random), 1):
            self._stage = f"Seed {plan.seed}, round {number}, {fault}"
            async with asyncio.timeout(_ROUND_TIMEOUT_S):
                # A replaced server, once thawed, may still send raylets what it had queued.
                traffic.start(only_values=plan.only_values or fault == "competing_server")
                outcome = await faults.strike(fault)
                await traffic.write()
                await traffic.stop()
                traffic.may_be_refused = False
                await self._audit(fleet, may_log_tracebacks=fault == "store_error")
            self._report.outcomes.setdefault(fault, Counter())[outcome] += 1
            self._head.clean_up()

    async def _audit(self, fleet, *, may_log_tracebacks):
        model, deadline = self._report.model, time.monotonic() + _AUDIT_TIMEOUT_S
        if found := await audit.lost_writes(fleet, model, self._redis):
            raise ViolationError("\n".join(found[:10]))
        while found := await audit.differences(fleet, model, self._redis):
            if time.monotonic() > deadline:
                raise ViolationError("\n".join(found[:10]))
            await asyncio.sleep(0.05)
        if "Traceback" in self._head.output() and not may_log_tracebacks:
            raise ViolationError("A server logged a traceback.")


def _draw(faults, rounds, random):
    """None comes again until all have come."""
    drawn = []
    while len(drawn) < rounds:
        drawn += random.sample(faults, len(faults))
    return drawn[:rounds]

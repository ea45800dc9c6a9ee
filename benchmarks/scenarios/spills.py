import asyncio
import random
from collections.abc import Awaitable, Callable

from benchmarks.fleet.process import Process
from benchmarks.fleet.raylet import Raylet
from benchmarks.harness.bench import Bench
from benchmarks.scenarios.steps import join_nodes

_CPUS_PER_NODE = 8
_SUBMITTERS = 4
_ONE_CPU = {"CPU": 1.0}
_SECONDS, _LEASES_PER_SECOND = 6, 20
_TASK_SECONDS = 1
_ROUND_TRIP_S = 0.001


async def spills(bench: Bench) -> None:
    """250 nodes each change how busy they are every second, while four others place actors and
    tasks on them by the views that they were sent. The cluster is half full, then nearly full."""
    cluster, count = bench.cluster, bench.scaled(250, at_least=30)
    nodes = await join_nodes(bench, count, count * _CPUS_PER_NODE)
    hosts = [await cluster.add_node(cpus=0, spills=True) for _ in range(2 * _SUBMITTERS)]
    drivers = [await cluster.start_driver(node=host) for host in hosts[:_SUBMITTERS]]
    background = _Background(bench, nodes)

    async def place_actor(index: int) -> None:
        driver = drivers[index % _SUBMITTERS]
        background.process.spawn(driver.release_actor(await driver.create_actor()))

    async def place_task(index: int) -> None:
        """From a node without a driver, so that the server cannot know that it places work."""
        leases = hosts[_SUBMITTERS + index % _SUBMITTERS].leases
        while True:
            ledger = cluster.raylets[await leases.find_elsewhere(_ONE_CPU)].ledger
            await asyncio.sleep(_ROUND_TRIP_S)
            if ledger.fits(_ONE_CPU):
                ledger.acquire(_ONE_CPU)
                asyncio.get_running_loop().call_later(_TASK_SECONDS, ledger.release, _ONE_CPU)
                return

    for fullness, share in (("half full", 0.5), ("nearly full", 0.95)):
        background.busy_share = share
        await asyncio.sleep(_seconds(bench))
        for kind, place in (("actors", place_actor), ("tasks", place_task)):
            await _offer(bench, f"{fullness}, {kind}", place)
    background.process.kill()


def _seconds(bench: Bench) -> int:
    return min(_SECONDS, bench.scaled(_SECONDS, at_least=1))


async def _offer(bench: Bench, name: str, place: Callable[[int], Awaitable[None]]) -> None:
    async def in_its_time(index: int) -> None:
        await asyncio.sleep(index / _LEASES_PER_SECOND)
        await tally.timed(place(index))

    count, before = _seconds(bench) * _LEASES_PER_SECOND, bench.cluster.spills
    async with bench.phase(name, count) as tally:
        await asyncio.gather(*map(in_its_time, range(count)))
    bench.facts[f"{name}: spills for each lease"] = (bench.cluster.spills - before) / count


class _Background:
    """Work that nobody here places. Each second it takes each CPU of a node with some chance."""

    def __init__(self, bench: Bench, nodes: list[Raylet]) -> None:
        self.process = Process(bench.cluster.host)
        self.busy_share = 0.5
        for node in nodes:
            self.process.spawn(self._keep_changing(node))

    async def _keep_changing(self, node: Raylet) -> None:
        await asyncio.sleep(random.random())
        while True:
            wanted = sum(random.random() < self.busy_share for _ in range(_CPUS_PER_NODE))
            node.ledger.acquire(taken := {"CPU": min(wanted, node.ledger.available["CPU"])})
            await asyncio.sleep(1)
            node.ledger.release(taken)

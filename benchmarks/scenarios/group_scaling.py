import asyncio

from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check_count, until

_STRATEGIES = ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")
_GROWTH = 10
_GROUPS = 20
_JOINS_AT_ONCE = 8


async def group_scaling(bench: Bench) -> None:
    """The CPU to place a group of 10 bundles on 100 nodes, then of 100, then on 1,000 nodes."""
    bundles = bench.scaled(10)
    nodes = _GROWTH * bundles
    driver = await bench.cluster.start_driver()

    async def join(count: int) -> None:
        cpus = _GROWTH * bundles  # Any node could hold a whole group.
        await bench.measure(
            f"{count} nodes join", lambda _: bench.cluster.add_node(cpus), count, _JOINS_AT_ONCE
        )

    await join(nodes)
    base = {each: await _cpu_s(bench, driver, each, bundles) for each in _STRATEGIES}
    for strategy in _STRATEGIES:
        cpu_s = await _cpu_s(bench, driver, strategy, _GROWTH * bundles)
        bench.facts[f"{strategy}: CPU at ten times the bundles (x)"] = cpu_s / base[strategy]
    await join((_GROWTH - 1) * nodes)
    for strategy in _STRATEGIES:
        cpu_s = await _cpu_s(bench, driver, strategy, bundles)
        bench.facts[f"{strategy}: CPU at ten times the nodes (x)"] = cpu_s / base[strategy]


async def _cpu_s(bench: Bench, driver: Driver, strategy: str, bundles: int) -> float:
    """All that the server does meanwhile counts, such as relaying the raylets' new views.

    Each group is removed before the next comes. Otherwise the larger groups would also meet fuller
    nodes, whose reports list every bundle that they hold.
    """
    nodes = [node for node in bench.cluster.raylets.values() if node is not bench.cluster.head]
    await asyncio.sleep(0.1 + 0.001 * len(nodes))  # Until the last views have gone round.
    name = f"{strategy}, {bundles} bundles, {len(nodes)} nodes"

    async def place_and_remove(_: int) -> None:
        group_id = await driver.create_group(bundles, strategy)
        committed = sum(node.ledger.committed_bundle_count for node in nodes)
        check_count("committed bundles", committed, bundles)
        await driver.remove_group(group_id)
        await until(lambda: all(node.ledger.is_idle for node in nodes), "every bundle is freed")

    await bench.measure(name, place_and_remove, _GROUPS, concurrency=1)
    return bench.phases[-1].server_cpu_s

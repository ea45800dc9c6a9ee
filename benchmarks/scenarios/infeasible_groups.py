import asyncio

from benchmarks.fleet import records
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message
from benchmarks.harness.bench import Bench, percentile_ms
from benchmarks.scenarios.steps import check_group_listing, join_nodes, probed_phase

_CPUS_PER_NODE = 8
_GROUPS_AT_ONCE = 16
_JOIN_PERIOD_S = 1
_PAUSE_S = 0.23  # Out of step with the joins.


async def infeasible_groups(bench: Bench) -> None:
    """5,000 groups of distinct shapes fit none of 100 nodes, and a node joins every second.
    Meanwhile 40 groups that fit are placed, one after another."""
    cluster, count, fitting = bench.cluster, bench.scaled(5000), bench.scaled(40, at_least=5)
    nodes = bench.scaled(100, at_least=2)
    await join_nodes(bench, nodes, cpus_in_all=nodes * _CPUS_PER_NODE)
    driver = await cluster.start_driver()
    autoscaler = Process(cluster.host)
    joining = asyncio.Lock()

    async def add_node() -> None:
        async with joining:
            await cluster.add_node(_CPUS_PER_NODE)

    async def submit(index: int) -> None:
        spec = _infeasible_spec(driver.job.job_id, index)
        await driver.gcs.call("CreatePlacementGroup", placement_group_spec=spec)

    autoscaler.every(_JOIN_PERIOD_S, add_node)
    await bench.measure("infeasible groups submitted", submit, count, _GROUPS_AT_ONCE)
    async with probed_phase(bench, "groups that fit", fitting) as tally:
        for _ in range(fitting):
            await tally.timed(driver.create_group(1))
            await asyncio.sleep(_PAUSE_S)
    async with joining:
        autoscaler.kill()
    bench.facts["first group placed in (ms)"] = 1000 * tally.latencies_s[0]
    bench.facts["slowest group placed in (ms)"] = percentile_ms(tally.latencies_s, 1)
    await check_group_listing(bench, "PENDING", count)


def _infeasible_spec(job_id: bytes, index: int) -> Message:
    """Half have a bundle that fits no node. The others' bundles fit, but not on the same node."""
    strategy, cpus = ("STRICT_PACK", _CPUS_PER_NODE) if index % 2 else ("PACK", _CPUS_PER_NODE + 1)
    spec = records.group_spec(job_id, 2, strategy)
    for bundle in spec.bundles:
        bundle.unit_resources.update({"CPU": cpus, "memory": (1 << 20) + index})
    return spec

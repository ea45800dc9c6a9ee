import asyncio
import time

from benchmarks.harness.bench import Bench, check_count
from benchmarks.scenarios.steps import (
    create_actors,
    join_nodes,
    probed_phase,
    until_actors_run,
    until_server_is_idle,
)

_DEMAND_TIMEOUT_S = 60


async def lost_nodes(bench: Bench) -> None:
    """With a budget of 256 MiB, 12,000 restartable actors lose all their nodes. A new driver starts
    an actor on the head, and then new nodes join."""
    cluster, count = bench.cluster, bench.scaled(12_000)
    nodes = await join_nodes(bench, bench.scaled(40, at_least=2), cpus_in_all=count)
    cluster.worker_connections_max = 0
    owner = await cluster.start_driver()
    owner.max_actor_restarts = -1
    await create_actors(bench, owner, count)
    bench.facts["RSS while they run (MiB)"] = bench.meter.rss_bytes() / (1 << 20)

    async with probed_phase(bench, "the nodes go"):
        await asyncio.gather(*(node.leave() for node in nodes))
        give_up_at = time.monotonic() + _DEMAND_TIMEOUT_S
        demand = 0
        while demand < count and time.monotonic() < give_up_at:
            await asyncio.sleep(0.25)
            demand = await _pending_cpus(bench)
    check_count("CPUs of pending demand", demand, count)

    async with bench.phase("a new driver is served") as tally:
        newcomer = await tally.timed(cluster.start_driver())
        await tally.timed(newcomer.create_actor(cpus=0))
    bench.facts["RSS while they wait (MiB)"] = bench.meter.rss_bytes() / (1 << 20)

    async with bench.phase("actors restart on new nodes"):
        await asyncio.gather(*(cluster.add_node(int(node.ledger.total["CPU"])) for node in nodes))
        await until_actors_run(bench, count + 1)
        await until_server_is_idle(bench)


async def _pending_cpus(bench: Bench) -> int:
    state = (await bench.cluster.gcs.call("GetClusterResourceState")).cluster_resource_state
    pending = state.pending_resource_requests
    return round(sum(each.count * each.request.resources_bundle["CPU"] for each in pending))

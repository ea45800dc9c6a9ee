import asyncio
import random
import time

from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check, until
from benchmarks.scenarios.many_nodes import (
    change_each_within_a_second,
    time_views,
    views_yet_to_arrive,
)
from benchmarks.scenarios.restart import median_recovery, usual_restarts
from benchmarks.scenarios.steps import (
    check_live_nodes,
    create_actors,
    join_nodes,
    probed_phase,
    until_actors_run,
    until_server_is_idle,
)

_CPUS_PER_NODE = 64
_JOINS_AT_ONCE = 128
_TIMED_NODES = 4
_FOLLOWED_NODES = 200


async def huge_cluster(bench: Bench) -> None:
    """5,000 nodes join, and then 1,000 of them change their resources every second for a minute."""
    count, seconds = bench.scaled(5000, at_least=10), min(60, bench.scaled(60, at_least=2))
    bench.cluster.agents_share_connections = True
    nodes = await join_nodes(bench, count, count * _CPUS_PER_NODE, _JOINS_AT_ONCE)
    busy = nodes[::5]
    await asyncio.sleep(seconds / 10)  # The news of the last joins is still going round.

    async with probed_phase(bench, "resources change", len(busy) * seconds) as tally:
        time_views(bench, tally, random.sample(nodes, _TIMED_NODES))
        for _ in range(seconds - 1):
            await change_each_within_a_second(busy, tally)
        unseen = views_yet_to_arrive(busy, random.sample(nodes, min(count, _FOLLOWED_NODES)))
        await change_each_within_a_second(busy, tally)
    bench.facts["cores used while they change"] = bench.phases[-1].server_busy
    stopped = time.monotonic()
    await until(lambda: not unseen, "the nodes that are followed have every last view")
    bench.facts["views settled after (s)"] = time.monotonic() - stopped
    await check_live_nodes(bench)


async def huge_job(bench: Bench) -> None:
    """100,000 actors run on 1,000 nodes. The server is killed and launched again three times, and
    then a tenth of the nodes die at once."""
    cluster, count = bench.cluster, bench.scaled(100_000)
    cluster.agents_share_connections = True
    nodes = await join_nodes(bench, bench.scaled(1000, at_least=10), cpus_in_all=count * 5 // 4)
    cluster.worker_connections_max = 0
    driver = await cluster.start_driver()
    driver.max_actor_restarts = -1
    await create_actors(bench, driver, count)
    await _restart(bench, driver, count)

    doomed = random.sample(nodes, len(nodes) // 10)
    lost = sum(len(node.leases.by_worker) for node in doomed)
    async with probed_phase(bench, "a tenth of the nodes die", lost) as tally:
        await asyncio.gather(*(node.leave() for node in doomed))
        await until_actors_run(bench, count)
        tally.operations = lost
        await until_server_is_idle(bench)
    check(cluster.workers_started == count + lost, "an actor on a live node was restarted")
    listing = await cluster.gcs.call("GetAllActorInfo", filters={"state": "ALIVE"}, limit=1)
    check(listing.total - listing.num_filtered == count, "not every actor is alive")
    await check_live_nodes(bench)


async def _restart(bench: Bench, driver: Driver, count: int) -> None:
    bench.facts["peak RSS before the restart (MiB)"] = bench.meter.peak_rss_bytes / (1 << 20)
    recovery = await median_recovery(bench, "restart", driver, count, usual_restarts(bench))
    bench.facts["serving after (s)"] = recovery.serving_s
    bench.facts["drained after (s)"] = recovery.drained_s

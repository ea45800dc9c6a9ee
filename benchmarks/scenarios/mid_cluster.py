from benchmarks.harness.bench import Bench, until
from benchmarks.scenarios.rebalancing import rebalance
from benchmarks.scenarios.steps import (
    ACTORS_AT_ONCE,
    check_actor_listing,
    check_live_nodes,
    create_actors,
    join_nodes,
)


async def mid_cluster(bench: Bench) -> None:
    """261 nodes run 15,000 actors, of which 5,700 stay alive."""
    await _run(bench, workers_connect=True)


async def mid_cluster_shared(bench: Bench) -> None:
    """As mid_cluster, but workers call over their raylet's connection. Ours then rebalances."""
    await _run(bench, workers_connect=False)
    if await bench.server_status():
        for strategy in ("spread", "compact"):
            await rebalance(bench, strategy)


async def _run(bench: Bench, workers_connect: bool) -> None:
    cluster = bench.cluster
    lasting, passing = bench.scaled(5700), bench.scaled(9300)
    most_at_once = lasting + 2 * ACTORS_AT_ONCE
    await join_nodes(bench, bench.scaled(260, at_least=2), cpus_in_all=most_at_once)
    cluster.plan_for_workers(most_at_once)
    if not workers_connect:
        cluster.worker_connections_max = 0
    driver = await cluster.start_driver(metadata={"gcs.rebalance": "true"})
    driver.max_actor_restarts = 1
    await create_actors(bench, driver, lasting)
    driver.max_actor_restarts = 0

    async def come_and_go(_: int) -> None:
        await driver.release_actor(await driver.create_actor())

    async with bench.phase("actors come and go", passing) as tally:
        await tally.repeat(come_and_go, passing, ACTORS_AT_ONCE)
        await until(lambda: cluster.exits_reported == passing, "each dead actor's worker exited")
    await check_actor_listing(bench, alive=lasting, dead=passing)
    await check_live_nodes(bench)

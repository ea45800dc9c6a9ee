from benchmarks.harness.bench import Bench
from benchmarks.scenarios.steps import check_actor_listing, create_actors, join_nodes


async def many_actors(bench: Bench) -> None:
    """10,000 actors start on 64 nodes, each on a worker of its own, and are then listed."""
    count = bench.scaled(10_000)
    await join_nodes(bench, bench.scaled(64, at_least=2), cpus_in_all=count)
    bench.cluster.plan_for_workers(count)
    await create_actors(bench, await bench.cluster.start_driver(), count)
    await check_actor_listing(bench, alive=count)

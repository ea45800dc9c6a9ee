import asyncio
from typing import Any

from benchmarks.harness.bench import Bench, until
from benchmarks.scenarios.steps import check_actor_listing, create_actors, join_nodes


async def endings(bench: Bench) -> None:
    """A driver exits with 10,000 live actors, whose workers take a second to stop."""
    cluster, count = bench.cluster, bench.scaled(10_000)
    await join_nodes(bench, bench.scaled(64, at_least=2), cpus_in_all=count)
    cluster.worker_connections_max = 0
    cluster.seconds_to_stop_a_worker = 1
    driver = await cluster.start_driver()
    await create_actors(bench, driver, count)
    async with bench.phase("the job ends", count):
        await driver.exit()
        await until(lambda: cluster.exits_reported > count, "every worker has exited")
        status = await bench.server_status()
        while status and _is_stopping_workers(status):
            await asyncio.sleep(0.1)
            status = await bench.server_status()
    await check_actor_listing(bench, alive=0, dead=count)


def _is_stopping_workers(status: dict[str, Any]) -> bool:
    """Beyond one probe for each node."""
    return bool(status["accounts"]["outgoing_calls"]["entries"] > status["channels"])

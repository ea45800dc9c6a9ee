import asyncio
import os
import statistics
import time
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.fleet import records
from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check, until
from benchmarks.scenarios.steps import check_live_nodes, create_actors, join_nodes
from benchmarks.sizes import MIB

_RESTARTS = 3
_ONE_AT_A_TIME = {
    f"GCS_SERVER_{queue}_CONCURRENCY": "1" for queue in ("ACTOR", "GROUP", "NODE", "CLEANUP")
}


class Recovery(NamedTuple):
    serving_s: float
    drained_s: float
    peak_mib: float


async def restart(bench: Bench) -> None:
    """With 250 nodes and 10,000 live actors the server is killed and started again, before and
    after 100,000 more actors have died. Ray's server runs on Redis."""
    cluster = bench.cluster
    alive, dead = bench.scaled(10_000), bench.scaled(100_000)
    await join_nodes(bench, bench.scaled(250), cpus_in_all=alive + 1)
    cluster.worker_connections_max = 0  # An idle worker does not reconnect, so none is needed.
    driver = await cluster.start_driver()
    await create_actors(bench, driver, alive)

    async def measure(label: str, count: int) -> None:
        medians = await median_recovery(bench, f"restarts, {label}", driver, alive, count)
        bench.facts[f"{label}: serving after (s)"] = medians.serving_s
        bench.facts[f"{label}: drained after (s)"] = medians.drained_s
        bench.facts[f"{label}: peak RSS (MiB)"] = medians.peak_mib

    async def actor_dies(_: int) -> None:
        spec = records.actor_spec(driver.job, 0, "", is_detached=True)
        await cluster.gcs.call("RegisterActor", task_spec=spec)
        actor_id = spec.actor_creation_task_spec.actor_id
        await cluster.gcs.call("KillActorViaGcs", actor_id=actor_id, no_restart=True)

    restarts = usual_restarts(bench)
    await measure("no history", restarts)
    await bench.measure("actors die", actor_dies, dead, 64)
    await measure("with history", restarts)
    if await bench.server_status():
        with mock.patch.dict(os.environ, _ONE_AT_A_TIME):
            await measure("concurrency 1", 1)

    listing = await cluster.gcs.call("GetAllActorInfo", filters={"state": "ALIVE"})
    check(len(listing.actor_table_data) == len(cluster.workers) == alive, "a live actor was lost")
    check(listing.total == alive + dead, f"{listing.total:,} actors are known after the restart")
    await check_live_nodes(bench)
    await driver.create_actor()


async def median_recovery(
    bench: Bench, phase: str, driver: Driver, alive: int, count: int
) -> Recovery:
    async with bench.phase(phase, count) as tally:
        recoveries = await tally.repeat(lambda _: _recover(bench, driver, alive), count, 1)
    return Recovery(*map(statistics.median, zip(*recoveries, strict=True)))


def usual_restarts(bench: Bench) -> int:
    return min(_RESTARTS, bench.scaled(_RESTARTS * 4))


async def _recover(bench: Bench, driver: Driver, alive: int) -> Recovery:
    """It has drained when every raylet is reconciled and our queues are empty. Ray's server has
    none to show; its last step is to call each actor's owner."""
    cluster, port = bench.cluster, bench.cluster.host.access.port
    raylets = list(cluster.raylets.values())
    driver.handle_polls = 0
    for raylet in raylets:
        raylet.reconciliations = 0
    bench.server.crash_and_relaunch(port)
    launched = time.perf_counter()
    bench.meter.follow(bench.server.process.pid)
    await cluster.gcs.wait_until_served()
    serving_s = time.perf_counter() - launched
    await until(lambda: all(each.reconciliations for each in raylets), "all are reconciled")
    status = await bench.server_status()
    while status and _queued(status):
        await asyncio.sleep(0.02)
        status = await bench.server_status()
    if not status:
        await until(lambda: driver.handle_polls >= alive, "every actor's owner is watched")
    drained_s = time.perf_counter() - launched
    await driver.wait_until_caught_up()
    await asyncio.sleep(0.2)
    bench.server.pid = await bench.serving_pid()
    bench.meter.rss_bytes()
    return Recovery(serving_s, drained_s, bench.meter.high_water_bytes / MIB)


def _queued(status: dict[str, Any]) -> int:
    return sum(queue["depth"] for queue in status["queues"].values())

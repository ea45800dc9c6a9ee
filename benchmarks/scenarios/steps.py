"""Steps that several scenarios share."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.fleet import protos
from benchmarks.fleet.driver import Driver
from benchmarks.fleet.kv_probe import timing_gets
from benchmarks.fleet.raylet import Raylet
from benchmarks.harness.bench import Bench, Tally, check, check_count, percentile_ms, until
from benchmarks.harness.loop_watch import longest_hold_s

ACTORS_AT_ONCE = 64
_IDLE_SAMPLE_S, _IDLE_SHARE = 0.3, 0.2
_IDLE_SHARE_PER_NODE = 0.0002  # Its health checks, and its agent's reports.


async def join_nodes(bench: Bench, count: int, cpus_in_all: int, at_once: int = 8) -> list[Raylet]:
    cpus = math.ceil(cpus_in_all / count)
    return await bench.measure("nodes join", lambda _: bench.cluster.add_node(cpus), count, at_once)


async def create_actors(bench: Bench, driver: Driver, count: int) -> list[bytes]:
    cluster = bench.cluster
    actor_ids = await bench.measure(
        "actors start", lambda _: driver.create_actor(), count, ACTORS_AT_ONCE
    )
    check_count("workers", len(cluster.workers), count)
    bench.facts["workers with their own connection"] = cluster.worker_connections
    return actor_ids


async def until_actors_run(bench: Bench, count: int) -> None:
    """Until that many workers have been given their actor."""
    workers = bench.cluster.workers
    await until(lambda: len(workers) >= count, "every actor has a worker")
    await until(lambda: all(each.actor_id for each in workers.values()), "every actor runs")


async def until_server_is_idle(bench: Bench) -> None:
    """For work that no peer sees the end of. To ask for a listing would add pauses of its own."""
    share = _IDLE_SHARE + _IDLE_SHARE_PER_NODE * len(bench.cluster.raylets)
    while True:
        before_s = bench.meter.cpu_s()
        await asyncio.sleep(_IDLE_SAMPLE_S)
        if bench.meter.cpu_s() - before_s < share * _IDLE_SAMPLE_S:
            return


@asynccontextmanager
async def probed_phase(bench: Bench, name: str, expected: int = 0) -> AsyncIterator[Tally]:
    """A phase with its own peak RSS. KV gets meanwhile show what it costs other clients."""
    async with timing_gets(bench.cluster.host.access) as gets:
        bench.meter.reset_high_water()
        async with bench.phase(name, expected) as tally:
            began = time.perf_counter()
            yield tally
            ended = time.perf_counter()
            bench.meter.rss_bytes()
            bench.facts[f"{name}: peak RSS (MiB)"] = bench.meter.high_water_bytes / (1 << 20)
    if (hold_s := longest_hold_s(began, ended)) is not None:
        bench.facts[f"{name}: longest hold of the loop (ms)"] = 1000 * hold_s
    if during := [seconds for start, seconds in gets if start < ended and start + seconds > began]:
        bench.facts[f"{name}: KV get p50 (ms)"] = percentile_ms(during, 0.5)
        bench.facts[f"{name}: KV get p99 (ms)"] = percentile_ms(during, 0.99)
        bench.facts[f"{name}: slowest KV get (ms)"] = percentile_ms(during, 1)


async def check_group_listing(bench: Bench, state: str, count: int) -> None:
    groups = (await bench.cluster.gcs.call("GetAllPlacementGroup")).placement_group_table_data
    wanted = protos.tables.PlacementGroupTableData.PlacementGroupState.Value(state)
    check_count(f"{state} groups", sum(group.state == wanted for group in groups), count)


async def check_actor_listing(bench: Bench, alive: int, dead: int = 0) -> None:
    """List every actor. The live ones must be exactly those that the fleet's workers run."""
    async with bench.phase("actors listed") as tally:
        reply = await tally.timed(bench.cluster.gcs.call("GetAllActorInfo"))
    states = protos.tables.ActorTableData
    counts = Counter(actor.state for actor in reply.actor_table_data)
    check_count("live actors listed", counts[states.ALIVE], alive)
    check_count("dead actors listed", counts[states.DEAD], dead)
    listed = {
        (actor.actor_id, actor.address.worker_id, actor.address.ip_address)
        for actor in reply.actor_table_data
        if actor.state == states.ALIVE
    }
    running = {(w.actor_id, w.id, w.address.ip_address) for w in bench.cluster.workers.values()}
    check(listed == running, "the live actors are not listed at the workers that run them")


async def check_live_nodes(bench: Bench) -> None:
    reply = await bench.cluster.gcs.call("GetAllNodeInfo", state_filter="ALIVE")
    listed = {node.node_id for node in reply.node_info_list}
    check(listed == bench.cluster.raylets.keys(), "the nodes listed alive are not the live ones")

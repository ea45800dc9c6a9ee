"""Steps that several scenarios share."""

import math
from collections import Counter

from benchmarks.fleet import protos
from benchmarks.fleet.driver import Driver
from benchmarks.fleet.raylet import Raylet
from benchmarks.harness.bench import Bench, check, check_count

ACTORS_AT_ONCE = 64
_JOINS_AT_ONCE = 8


async def join_nodes(bench: Bench, count: int, cpus_in_all: int) -> list[Raylet]:
    cpus = math.ceil(cpus_in_all / count)
    return await bench.measure(
        "nodes join", lambda _: bench.cluster.add_node(cpus), count, _JOINS_AT_ONCE
    )


async def create_actors(bench: Bench, driver: Driver, count: int) -> list[bytes]:
    cluster = bench.cluster
    actor_ids = await bench.measure(
        "actors start", lambda _: driver.create_actor(), count, ACTORS_AT_ONCE
    )
    check_count("workers", len(cluster.workers), count)
    bench.facts["workers with their own connection"] = cluster.worker_connections
    return actor_ids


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

import asyncio
import random
import time

from benchmarks.fleet.raylet import Raylet
from benchmarks.harness.bench import Bench, Tally, check, until
from benchmarks.scenarios.steps import check_live_nodes, join_nodes

_CPUS_PER_NODE = 64
_TIMED_NODES = 8
_SECONDS, _SECONDS_AT_LEAST = 10, 2


async def many_nodes(bench: Bench) -> None:
    """250 nodes join, then each changes its resources every second for 10 s."""
    count = bench.scaled(250, at_least=2)
    rounds = min(_SECONDS, bench.scaled(_SECONDS, _SECONDS_AT_LEAST))
    nodes = await join_nodes(bench, count, count * _CPUS_PER_NODE)

    async with bench.phase("resources change", count * rounds) as tally:
        time_views(bench, tally, random.sample(nodes, min(count, _TIMED_NODES)))
        for _ in range(rounds - 1):
            await change_each_within_a_second(nodes, tally)
        # Only the last round is followed to every node: parsing all would slow the fleet.
        unseen = views_yet_to_arrive(nodes, nodes)
        await change_each_within_a_second(nodes, tally)
        await until(lambda: not unseen, "every node has every other's last view")

    await check_live_nodes(bench)
    reply = await bench.cluster.gcs.call("GetAllAvailableResources")
    listed = {entry.node_id: entry.resources_available for entry in reply.resources_list}
    for node in nodes:
        is_current = listed[node.id]["CPU"] == _CPUS_PER_NODE - rounds
        check(is_current, "the server's view of a node's resources is stale")


async def change_each_within_a_second(nodes: list[Raylet], tally: Tally) -> None:
    began = time.monotonic()
    for position, node in enumerate(nodes, start=1):
        node.ledger.acquire({"CPU": 1})
        tally.operations += 1
        await asyncio.sleep(began + position / len(nodes) - time.monotonic())
    await until(lambda: not any(n.syncer.has_unreported_change for n in nodes), "all have reported")


def time_views(bench: Bench, tally: Tally, readers: list[Raylet]) -> None:
    """Latency is from a node's report to its arrival at one of the readers."""
    began = time.perf_counter()

    def on_view(node_id: bytes, version: int) -> None:
        origin = bench.cluster.raylets[node_id].syncer
        if origin.report_times[version] >= began:
            tally.latencies_s.append(time.perf_counter() - origin.report_times[version])

    for reader in readers:
        reader.syncer.on_view = on_view


def views_yet_to_arrive(nodes: list[Raylet], readers: list[Raylet]) -> dict[bytes, set[bytes]]:
    """By reader, whose next view it lacks. Entries go as the views arrive."""
    next_version = {node.id: node.syncer.version + 1 for node in nodes}
    unseen = {node.id: next_version.keys() - {node.id} for node in readers}

    def follow(node: Raylet) -> None:
        missing = unseen[node.id]

        def on_view(origin: bytes, version: int) -> None:
            if origin in missing and version >= next_version[origin]:
                missing.remove(origin)
                if not missing:
                    del unseen[node.id]

        node.syncer.on_view = on_view

    for node in readers:
        follow(node)
    return unseen

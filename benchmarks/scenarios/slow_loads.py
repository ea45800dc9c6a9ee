import asyncio
import itertools
import time

from benchmarks.harness.bench import Bench, check_count

_JOINS_AT_ONCE = 8
_READ_PERIOD_S = 1  # As often as Ray's server asks the nodes. Ours asks only for a reader.


async def slow_loads(bench: Bench) -> None:
    """2,000 nodes take 100 ms to report their load, while the autoscaler's state is read every
    second for 20 s."""
    cluster = bench.cluster
    cluster.seconds_to_report_load = 0.1
    count = bench.scaled(2000, at_least=300)  # More than our server asks at once.
    nodes = await bench.measure(
        "nodes join", lambda _: cluster.add_quiet_node(cpus=8), count, _JOINS_AT_ONCE
    )

    reads = bench.scaled(20)
    async with bench.phase("state read", reads) as tally:
        began = time.perf_counter()
        for _ in range(reads):
            read = tally.timed(cluster.gcs.call("GetClusterResourceState"))
            reply, _ = await asyncio.gather(read, asyncio.sleep(_READ_PERIOD_S))
        ended = time.perf_counter()
    check_count("nodes in the state", len(reply.cluster_resource_state.node_states), count + 1)

    asked = [[when for when in node.load_request_times if began < when < ended] for node in nodes]
    never_asked = asked.count([])
    bench.facts["nodes never asked"] = never_asked
    bench.facts["longest gap between requests (s)"] = max(
        later - earlier
        for times in asked
        for earlier, later in itertools.pairwise([began, *times, ended])
    )
    bench.expect(not never_asked, f"{never_asked:,} nodes were never asked for their load")

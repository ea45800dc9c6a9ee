import asyncio
import signal
import time
from dataclasses import replace

import psutil

from benchmarks.fleet.driver import Driver
from benchmarks.fleet.gcs_client import GcsClient, RefusedError
from benchmarks.fleet.raylet import Raylet
from benchmarks.harness.bench import Bench, check, until
from benchmarks.harness.server import Server
from benchmarks.scenarios.steps import (
    check_actor_listing,
    check_live_nodes,
    create_actors,
    join_nodes,
)
from benchmarks.sizes import MIB

_SETTLE_S = 2


async def failover(bench: Bench) -> None:
    """With 250 nodes and 10,000 live actors the leading head is killed, the next one frozen, and
    the third hands over. Ray's server is killed, and another launched on its Redis at once."""
    cluster, count = bench.cluster, bench.scaled(10_000)
    await join_nodes(bench, bench.scaled(250), cpus_in_all=count + 1)
    cluster.worker_connections_max = 0  # An idle worker does not reconnect, so none is needed.
    driver = await cluster.start_driver(node=await cluster.add_node(cpus=0, spills=True))
    await create_actors(bench, driver, count)

    is_ours = await bench.server_status() is not None
    for fault in ("killed", "frozen", "handing over") if is_ours else ("killed",):
        async with bench.phase(f"leader {fault}", 1) as tally:
            await tally.timed(_replace_head(bench, driver, fault, has_standby=is_ours))

    check(cluster.workers_started == count, "an actor was restarted")
    await check_actor_listing(bench, alive=count)
    await check_live_nodes(bench)
    await driver.create_actor()


async def _replace_head(bench: Bench, driver: Driver, fault: str, *, has_standby: bool) -> None:
    cluster, old = bench.cluster, bench.server
    old_head, raylets = (
        cluster.head,
        [each for each in cluster.raylets.values() if each is not cluster.head],
    )
    head = None
    if has_standby:
        bench.server = old.launch_another()
        head = await _start_head(bench, bench.server)
        await asyncio.sleep(_SETTLE_S)
        standby = psutil.Process(bench.server.process.pid)
        rss_bytes = sum(each.memory_info().rss for each in [standby, *standby.children()])
        bench.facts["standby's RSS (MiB)"] = rss_bytes / MIB
    for raylet in raylets:
        raylet.reconciliations = 0

    struck = time.perf_counter()
    if fault == "handing over":
        await cluster.gcs.call_path("/lean_gcs.Admin/Failover")
    else:
        old.signal_tree(signal.SIGKILL if fault == "killed" else signal.SIGSTOP)
    if fault == "killed":
        old_head.kill()
    if not has_standby:
        bench.server = old.launch_another()
    port = await bench.server.wait_for_port()
    await _until_a_write_is_acknowledged(GcsClient(replace(cluster.host.access, port=port)))
    bench.facts[f"{fault}: write acknowledged after (s)"] = time.perf_counter() - struck

    bench.meter.follow(bench.server.process.pid)
    cluster.host.move_to(port)
    await until(lambda: not old_head.process.is_alive, "the old head's raylet has been ended")
    cluster.head = head or await _start_head(bench, bench.server)
    await cluster.head.join()
    cluster.raylets[cluster.head.id] = cluster.head
    await until(lambda: all(each.reconciliations for each in raylets), "all are reconciled")
    bench.facts[f"{fault}: nodes reconciled after (s)"] = time.perf_counter() - struck
    await driver.wait_until_caught_up()
    await old.stop(is_profiled=False)
    bench.server.pid = await bench.serving_pid()


async def _start_head(bench: Bench, server: Server) -> Raylet:
    """A head's own processes call its server directly."""
    port = await server.wait_for_port()
    head = Raylet(bench.cluster, server.node_id, cpus=0, is_head=True)
    head.process.gcs.move_to(port)
    await head.register()
    return head


async def _until_a_write_is_acknowledged(gcs: GcsClient) -> None:
    while True:
        await gcs.wait_until_served()
        try:
            await gcs.put(b"benchmarks", b"failover", b"acknowledged")
        except RefusedError:  # It still stands by.
            await asyncio.sleep(0.01)
        except ConnectionError as error:  # gRPC cancels what arrives just as a standby stops.
            check("CANCELLED" in str(error), str(error))
        else:
            gcs.close()
            return

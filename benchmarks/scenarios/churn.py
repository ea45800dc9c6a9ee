import asyncio
import re
import time
from typing import Any

from benchmarks.harness.bench import Bench, check
from benchmarks.scenarios.steps import check_live_nodes, join_nodes

# Ends that nobody reports are found sooner than by default, so that the run need not wait a minute.
CHURN_SETTINGS = {"SWEEP_INTERVAL": "1s"}
CHURN_RAY_CONFIG = {
    "health_check_initial_delay_ms": 500,
    "health_check_period_ms": 500,
    "gcs_mark_task_failed_on_job_done_delay_ms": 2000,
}
_AT_ONCE = 8
_SETTLE_TIMEOUT_S = 40
_QUIET_S = 3
# History, up to a fixed size, and the records that the allocator keeps of its highest RSS.
_NEVER_SHRINK = {"journal", "memory_history", "dead_node_addresses", "allocator"}


async def churn(bench: Bench) -> None:
    """1,000 drivers and 200 nodes come and go, a third of them without a goodbye."""
    cluster = bench.cluster
    drivers, nodes = bench.scaled(1000, 3), bench.scaled(200, 3)
    await join_nodes(bench, 2, cpus_in_all=2048)
    await cluster.gcs.call_raw("GetClusterResourceState")  # As the autoscaler will have by the end.
    await asyncio.sleep(2.5)
    before = await _holdings(bench)

    async def driver_comes_and_goes(index: int) -> None:
        driver = await cluster.start_driver()
        await asyncio.gather(driver.create_actor(), driver.create_group(2))
        if index % 3:
            await driver.exit()
        else:
            driver.kill()

    async def node_comes_and_goes(index: int) -> None:
        node = await cluster.add_node(cpus=0, spills=True)
        driver = await cluster.start_driver(node=node)
        await driver.create_actor()
        if index % 3:
            await driver.exit()
            await node.leave()
        else:
            node.kill()

    await bench.measure("drivers come and go", driver_comes_and_goes, drivers, _AT_ONCE)
    await bench.measure("nodes come and go", node_comes_and_goes, nodes, _AT_ONCE)

    async with bench.phase("the server lets go"):
        give_up_at = time.monotonic() + _SETTLE_TIMEOUT_S
        while (now := await _holdings(bench)) != before:
            left = {name: (before[name], now[name]) for name in now if now[name] != before[name]}
            check(time.monotonic() < give_up_at, f"before and after, the server holds {left}")
            await asyncio.sleep(0.25)
    log = bench.server.log
    await asyncio.sleep(_QUIET_S)
    check(bench.server.log == log, "the server still logs about what is gone")
    check(not re.search(r"^\[\S+ \S+ [WEC] ", log, re.MULTILINE), "the server logged a warning")
    check(not cluster.workers, "an actor's worker outlived its owner")
    check(not any(n.ledger.bundles for n in cluster.raylets.values()), "a bundle outlived its job")
    await check_live_nodes(bench)
    bench.facts["log lines"] = log.count("\n")


async def _holdings(bench: Bench) -> dict[str, Any]:
    status = await bench.server_status() or {}
    accounts = {
        name: usage for name, usage in status["accounts"].items() if name not in _NEVER_SHRINK
    }
    accounts["syncer"] = accounts["syncer"]["entries"]  # Its version numbers grow longer.
    counts = {name: status[name] for name in ("asyncio_tasks", "channels", "descriptors")}
    return accounts | counts | {"parked": status["slots"]["parked"]}

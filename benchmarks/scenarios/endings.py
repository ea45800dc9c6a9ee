import asyncio
from typing import Any

from benchmarks.fleet import protos, records, task_events
from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check, until
from benchmarks.scenarios.steps import (
    check_actor_listing,
    check_group_listing,
    create_actors,
    join_nodes,
    probed_phase,
    until_actors_run,
    until_server_is_idle,
)

_FAIL_TASKS_AFTER_S = 1  # Ray's default is 15.
JOB_END_RAY_CONFIG = {"gcs_mark_task_failed_on_job_done_delay_ms": 1000 * _FAIL_TASKS_AFTER_S}

_BUNDLES = 5
_GROUPS_AT_ONCE = 16
_TASKS_PER_REPORT = 500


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


async def job_end(bench: Bench) -> None:
    """A job ends with 5,000 actors, 500 groups of 5 bundles and 100,000 task attempts, of which
    half still run."""
    cluster, actors, groups = bench.cluster, bench.scaled(5000), bench.scaled(500)
    nodes = await join_nodes(bench, 16, cpus_in_all=2 * (actors + groups * _BUNDLES))
    cluster.worker_connections_max = 0
    driver = await cluster.start_driver()
    await create_actors(bench, driver, actors)
    await _create_groups(bench, driver, groups)
    await _report_tasks(bench, driver, bench.scaled(100_000 // _TASKS_PER_REPORT, at_least=2))

    async with probed_phase(bench, "the job ends"):
        await driver.exit()
        await until(lambda: cluster.exits_reported > actors, "every worker has exited")
        await until(lambda: all(node.ledger.is_idle for node in nodes), "every bundle is freed")
        await asyncio.sleep(_FAIL_TASKS_AFTER_S)
        await until_server_is_idle(bench)
    await check_actor_listing(bench, alive=0, dead=actors)
    await check_group_listing(bench, "REMOVED", groups)
    attempts = (await cluster.gcs.call("GetTaskEvents", limit=10_000)).events_by_task
    ends = {protos.common.FINISHED, protos.common.FAILED}
    check(attempts, "no attempt is listed")
    check(
        all(ends.intersection(attempt.state_updates.state_ts_ns) for attempt in attempts),
        "an attempt of the finished job is listed as running",
    )


async def node_death(bench: Bench) -> None:
    """A node dies with 1,000 restartable actors and 1,000 bundles, and another takes them over."""
    cluster, actors, groups = bench.cluster, bench.scaled(1000), bench.scaled(200)
    bundles = groups * _BUNDLES
    doomed = await cluster.add_node(actors + bundles)
    cluster.worker_connections_max = 0
    driver = await cluster.start_driver()
    driver.max_actor_restarts = -1
    await create_actors(bench, driver, actors)
    await _create_groups(bench, driver, groups)

    async with probed_phase(bench, "the node dies"):
        await doomed.leave()
        await until_server_is_idle(bench)
    await check_group_listing(bench, "RESCHEDULING", groups)
    async with probed_phase(bench, "another takes over"):
        spare = await cluster.add_node(2 * (actors + bundles))
        await until_actors_run(bench, actors)
        await until(lambda: spare.ledger.committed_bundle_count == bundles, "all bundles are back")
        await until_server_is_idle(bench)
    await check_actor_listing(bench, alive=actors)
    await check_group_listing(bench, "CREATED", groups)


async def _create_groups(bench: Bench, driver: Driver, count: int) -> None:
    await bench.measure(
        "groups placed", lambda _: driver.create_group(_BUNDLES), count, _GROUPS_AT_ONCE
    )


async def _report_tasks(bench: Bench, driver: Driver, reports: int) -> None:
    job, workers = driver.job, list(bench.cluster.workers.values())
    id_tail = records.nil_id(12) + job.job_id
    async with bench.phase("attempts reported", reports * _TASKS_PER_REPORT) as tally:
        for index in range(reports):
            worker = workers[index % len(workers)]
            ids = [records.new_id(8) + id_tail for _ in range(_TASKS_PER_REPORT)]
            events = task_events.from_owner(
                job, ids, "f", worker.address, is_finished=index % 2 == 0
            )
            for request in (task_events.as_request([events]), worker.execution_report(ids, "f")):
                sent = driver.gcs.call_raw("AddTaskEventData", request)
                await tally.timed(sent, operations=_TASKS_PER_REPORT // 2)


def _is_stopping_workers(status: dict[str, Any]) -> bool:
    """Beyond one probe for each node."""
    return bool(status["accounts"]["outgoing_calls"]["entries"] > status["channels"])

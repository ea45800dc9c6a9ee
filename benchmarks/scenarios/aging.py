import asyncio

from benchmarks.fleet.cluster import Cluster
from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check, check_count, percentile_ms, until
from benchmarks.scenarios.steps import check_live_nodes, join_nodes

_RUNTIME_ENV_BYTES = 50_000
_ARGUMENT_BYTES = 90_000
_JOBS_AT_ONCE = 4
_TIMED_JOBS_MAX = 50


async def aging(bench: Bench) -> None:
    """1,000 jobs come and go, each with a 50 KB runtime env and two actors with 90 KB of
    arguments. So do 200 nodes, the last 50 after the jobs."""
    cluster = bench.cluster
    jobs, nodes_between, nodes_after = bench.scaled(1000, 3), bench.scaled(150), bench.scaled(50)
    timed_jobs = min(_TIMED_JOBS_MAX, jobs // 3)
    middle_jobs = jobs - 2 * timed_jobs
    await join_nodes(bench, 2, cpus_in_all=64)

    async def time_job_starts(age: str) -> Driver:
        """Alone in the cluster, so that only its age differs. Latency is that of the start."""
        async with bench.phase(f"{age} jobs", timed_jobs) as tally:
            for _ in range(timed_jobs):
                driver = await tally.timed(cluster.start_driver(_RUNTIME_ENV_BYTES))
                await _use_actors_and_exit(driver)
        bench.facts[f"job start, {age} (ms)"] = percentile_ms(tally.latencies_s, 0.5)
        return driver

    async def job_and_its_share_of_nodes(index: int) -> None:
        await _use_actors_and_exit(await cluster.start_driver(_RUNTIME_ENV_BYTES))
        due_before, due = (n * nodes_between // middle_jobs for n in (index, index + 1))
        for _ in range(due - due_before):
            await _node_comes_and_goes(cluster)

    await time_job_starts("early")
    await bench.measure("jobs and nodes", job_and_its_share_of_nodes, middle_jobs, _JOBS_AT_ONCE)
    last = await time_job_starts("late")
    await bench.measure("late nodes", lambda _: _node_comes_and_goes(cluster), nodes_after, 1)

    await until(lambda: cluster.exits_reported == 3 * jobs, "each worker and driver has exited")
    check_count("workers started", cluster.workers_started, 2 * jobs)
    await check_live_nodes(bench)
    alive = await cluster.gcs.call("GetAllActorInfo", filters={"state": "ALIVE"})
    check_count("live actors", len(alive.actor_table_data), 0)
    found = await cluster.gcs.call("GetAllJobInfo", job_or_submission_id=last.job.job_id.hex())
    history = [(job.is_dead, job.config) for job in found.job_info_list]
    check(history == [(True, last.job.config)], "the last job is not listed whole, as finished")


async def _use_actors_and_exit(driver: Driver) -> None:
    """One actor is released, and the other dies with its owner."""
    released, _ = await asyncio.gather(*(driver.create_actor(_ARGUMENT_BYTES) for _ in range(2)))
    await driver.release_actor(released)
    await driver.exit()


async def _node_comes_and_goes(cluster: Cluster) -> None:
    node = await cluster.add_node(cpus=0)  # With CPUs it could take a job's actor with it.
    await node.leave()

import asyncio

from benchmarks.harness.bench import Bench, check
from benchmarks.scenarios.steps import check_live_nodes


async def idle(bench: Bench) -> None:
    """One node and one driver do nothing."""
    driver = await bench.cluster.start_driver()
    async with bench.phase("nothing happens"):
        await asyncio.sleep(bench.scaled(10))

    await check_live_nodes(bench)
    jobs = (await bench.cluster.gcs.call("GetAllJobInfo")).job_info_list
    running = [job.job_id for job in jobs if not job.is_dead]
    check(running == [driver.job.job_id], "the driver's job is not listed as running")

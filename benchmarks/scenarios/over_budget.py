import asyncio
import random
from collections import Counter
from collections.abc import Awaitable

from benchmarks.fleet import protos, records, task_events
from benchmarks.fleet.driver import ActorDiedError, Driver
from benchmarks.fleet.gcs_client import RefusedError
from benchmarks.fleet.process import Process
from benchmarks.fleet.subscriber import OBSERVABILITY
from benchmarks.harness.bench import Bench, Tally, check, percentile_ms, until
from benchmarks.scenarios.steps import check_live_nodes, join_nodes

_MB = 1_000_000
_TASKS_PER_REPORT = 2000  # About 0.7 MB.
_PROBE_PERIOD_S = 0.05


async def over_budget(bench: Bench) -> None:
    """With a budget of 256 MiB, ten times that is offered at once: 20,000 actors that would hold
    1 GB, 1 GB of logs for a stalled driver, 500 MB of task events, 400 MB of functions, 5,000
    groups that cannot be placed, and listings throughout."""
    cluster = bench.cluster
    actors = bench.scaled(20_000)
    await join_nodes(bench, bench.scaled(40), cpus_in_all=actors)
    greedy, frozen = await cluster.start_driver(), await cluster.start_driver()
    frozen.logs.stall()
    refusals: Counter[str] = Counter()

    async def offer(kind: str, work: Awaitable[object]) -> None:
        try:
            await work
        except (RefusedError, ActorDiedError) as error:
            check("MEMORY_BUDGET" in str(error), f"a refusal does not name the budget: {error}")
            refusals[kind] += 1

    def export(number: int) -> Awaitable[object]:
        key = b"RemoteFunction:%s:%d" % (greedy.job.job_id.hex().encode(), number)
        return offer("functions", greedy.gcs.put(b"fun", key, random.randbytes(400_000)))

    def ask_for_group(number: int) -> Awaitable[object]:
        spec = records.group_spec(greedy.job.job_id, 1, "PACK")
        spec.bundles[0].unit_resources["GPU"] = 1
        return offer("groups", greedy.gcs.call("CreatePlacementGroup", placement_group_spec=spec))

    logs, flooder = _megabyte_of_logs(frozen), Process(cluster.host).gcs
    floods = [
        (lambda _: offer("actors", greedy.create_actor()), actors, 256),
        (lambda _: flooder.call_raw(OBSERVABILITY + "GcsPublish", logs), bench.scaled(1000), 16),
        (lambda _: flooder.call_raw("AddTaskEventData", _report(greedy)), bench.scaled(700), 16),
        (lambda _: flooder.call_raw("GetAllActorInfo"), bench.scaled(400), 8),
        (export, bench.scaled(1000), 4),
        (ask_for_group, bench.scaled(5000), 8),
    ]
    probes = Tally("probes")
    prober = Process(cluster.host)
    prober.every(_PROBE_PERIOD_S, lambda: probes.timed(prober.gcs.call("GetClusterId")))
    async with bench.phase("work offered", sum(count for _, count, _ in floods)) as tally:
        await asyncio.gather(*(tally.repeat(*flood) for flood in floods))
    prober.kill()
    bench.facts["actors that ran"] = len(cluster.workers)
    bench.facts |= {f"{kind} refused": count for kind, count in refusals.items()}
    bench.facts["GetClusterId meanwhile, p99 (ms)"] = percentile_ms(probes.latencies_s, 0.99)
    check(len(cluster.workers) + refusals["actors"] == actors, "an admitted actor was lost")
    await check_live_nodes(bench)

    async with bench.phase("normal work afterwards"):
        await greedy.exit()
        await until(lambda: not cluster.workers, "the greedy job's actors are gone")
        await until(
            lambda: cluster.exits_reported > bench.facts["actors that ran"], "all have exited"
        )
        await asyncio.sleep(2)
        driver = await cluster.start_driver()
        await asyncio.gather(driver.create_group(3), *(driver.create_actor() for _ in range(20)))


def _megabyte_of_logs(driver: Driver) -> bytes:
    job = driver.job.job_id.hex()
    batch = {"job_id": job, "lines": [records.text_of_size(_MB // 1000)] * 1000}
    message = {
        "channel_type": "RAY_LOG_CHANNEL",
        "key_id": job.encode(),
        "log_batch_message": batch,
    }
    request: bytes = protos.service.GcsPublishRequest(pub_messages=[message]).SerializeToString()
    return request


def _report(driver: Driver) -> bytes:
    tail = records.nil_id(12) + driver.job.job_id
    task_ids = [records.new_id(8) + tail for _ in range(_TASKS_PER_REPORT)]
    return task_events.as_request(
        [task_events.from_owner(driver.job, task_ids, "f", driver.address)]
    )

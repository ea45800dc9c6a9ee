import asyncio

from benchmarks.fleet import protos, records, task_events
from benchmarks.fleet.driver import Driver
from benchmarks.fleet.worker import Worker
from benchmarks.harness.bench import Bench, check
from benchmarks.scenarios.steps import join_nodes

_WORKERS = 16
_TASKS_PER_REPORT = 125  # Of one worker. The owner reports those of all 16 in one call.
_LATE_PER_REPORT = 25
_LISTING_LIMIT = 10_000  # What the state API asks for.


async def many_tasks(bench: Bench) -> None:
    """Owner and executors report 300,000 attempts, then one function's are listed. A fifth end
    only in the owner's next report, and one in 125 fails."""
    per_round = _WORKERS * _TASKS_PER_REPORT
    rounds = bench.scaled(300_000 // per_round)
    nodes = await join_nodes(bench, 4, cpus_in_all=_WORKERS)
    driver = await bench.cluster.start_driver()
    workers = [
        await nodes[index % len(nodes)].leases.start_worker(driver.job.job_id)
        for index in range(_WORKERS)
    ]

    async with bench.phase("attempts reported", rounds * per_round) as tally:
        late = b""
        for index in range(rounds):
            requests, late, newest_of_first = _reports(driver, workers, late, index == rounds - 1)
            senders = [driver.gcs, *(worker.process.gcs for worker in workers)]
            calls = [
                sender.call_raw("AddTaskEventData", request)
                for sender, request in zip(senders, requests, strict=True)
            ]
            await tally.timed(asyncio.gather(*calls), operations=per_round)

    filters = {"task_name_filters": [{"task_name": _function_name(0)}], "exclude_driver": True}
    async with bench.phase("attempts listed") as tally:
        listing = driver.gcs.call("GetTaskEvents", limit=_LISTING_LIMIT, filters=filters)
        reply = await tally.timed(listing)
    bench.facts["attempts kept"] = reply.num_total_stored
    bench.facts["attempts listed"] = len(reply.events_by_task)

    listed = {attempt.task_id: attempt for attempt in reply.events_by_task}
    names = {attempt.task_info.name for attempt in listed.values()}
    check(names == {_function_name(0)}, f"the listing's filter let through {names}")
    check(listed.keys() >= set(newest_of_first), "the newest attempts are not listed")
    both_sides = {protos.common.RUNNING, protos.common.FINISHED}
    for task_id in newest_of_first:
        states = set(listed[task_id].state_updates.state_ts_ns)
        check(states >= both_sides, "an owner's and an executor's reports were not merged")


def _function_name(worker_index: int) -> str:
    return f"transform_{worker_index}"


def _reports(
    driver: Driver, workers: list[Worker], late: bytes, is_last: bool
) -> tuple[list[bytes], bytes, list[bytes]]:
    """One round's requests, the owner's first; the endings that are left for the next round; and
    the ids of the first worker's tasks."""
    job, late_count = driver.job, 0 if is_last else _LATE_PER_REPORT
    id_tail = records.nil_id(12) + job.job_id
    task_ids = [[records.new_id(8) + id_tail for _ in range(_TASKS_PER_REPORT)] for _ in workers]
    owner = [late, task_events.submissions(job, len(workers) * _TASKS_PER_REPORT)]
    executors, endings = [], []
    for index, (worker, ids) in enumerate(zip(workers, task_ids, strict=True)):
        name, running, ended = _function_name(index), ids[:late_count], ids[late_count:]
        owner.append(task_events.from_owner(job, ended, name, worker.address))
        owner.append(task_events.from_owner(job, running, name, worker.address, is_finished=False))
        endings.append(task_events.endings(job.job_id, running[:1], have_failed=True))
        endings.append(task_events.endings(job.job_id, running[1:], have_failed=False))
        executors.append(worker.execution_report(ids, name))
    return [task_events.as_request(owner), *executors], b"".join(endings), task_ids[0]

import json
import os

import grpc
from ray.core.generated.core_worker_pb2 import NumPendingTasksReply

from tests.real_ray.harness import wait_until


def jobs(client, **request):
    return {job.job_id: job for job in client.call("GetAllJobInfo", **request).job_info_list}


def worker(client, worker_id):
    return client.call("GetWorkerInfo", worker_id=worker_id).worker_table_data


def test_running_jobs_are_listed_before_finished_ones(client, members):
    first, second, third = (members.job(entrypoint=f"job {number}") for number in range(3))
    for job_id in (first, third, third, b"\x09\0\0\0"):
        assert client.call("MarkJobFinished", job_id=job_id).status.code == 0

    listed = jobs(client)
    assert list(listed) == [second, third, first]
    assert [job.is_dead for job in listed.values()] == [False, True, True]
    assert listed[first].end_time >= listed[first].start_time > 0
    assert list(jobs(client, limit=1)) == [second]
    assert not jobs(client, limit=0)
    assert client.call("GetAllJobInfo", limit=-1).status.code == 4
    assert jobs(client, job_or_submission_id=third.hex())[third].entrypoint == "job 2"


def test_a_submitted_job_is_found_by_its_submission_with_its_record(client, members):
    def submit(name, record):
        key = b"_ray_internal_job_info_" + name.encode()
        client.call("InternalKVPut", namespace=b"job", key=key, value=record.encode())
        return members.job(config={"metadata": {"job_submission_id": name}})

    good = submit("good", json.dumps({"status": "RUNNING", "a_field_of_the_future": 1}))
    damaged = submit("good-but-damaged", "{")
    assert list(jobs(client, job_or_submission_id="good")) == [good]
    assert jobs(client)[good].job_info.status == "RUNNING"
    assert not jobs(client)[damaged].HasField("job_info")
    assert not jobs(client, skip_submission_job_info_field=True)[good].HasField("job_info")


def test_the_driver_is_asked_whether_it_runs_tasks(client, members, peer):
    job_id = members.job()
    assert not jobs(client, skip_is_running_tasks_field=True)[job_id].HasField("is_running_tasks")
    assert not peer.requests["NumPendingTasks"]
    peer.answers["NumPendingTasks"] = NumPendingTasksReply(num_pending_tasks=3)
    wait_until(lambda: jobs(client)[job_id].is_running_tasks, "the driver answers in time")
    peer.answers["NumPendingTasks"] = grpc.StatusCode.UNAVAILABLE
    assert not jobs(client)[job_id].HasField("is_running_tasks")


def test_a_nodes_death_ends_its_jobs_and_workers_and_no_others(client, members):
    lost, safe = members.node(), members.node()
    job_ids = [members.job(node) for node in (lost, safe)]
    worker_ids = [members.worker(node) for node in (lost, safe)]
    members.remove_node(lost)
    assert [jobs(client)[each].is_dead for each in job_ids] == [True, False]
    assert [worker(client, each).is_alive for each in worker_ids] == [False, True]
    assert lost.hex() in worker(client, worker_ids[0]).exit_detail


def test_a_workers_exit_merges_with_its_greeting_in_either_order(client, members):
    in_order, overtaken = members.worker(pid=11), os.urandom(28)
    for worker_id in (in_order, overtaken):
        members.end_worker(worker_id, exit_type="SYSTEM_ERROR", exit_detail="crashed")
    members.worker(worker_id=overtaken, pid=11, is_alive=True)
    members.end_worker(in_order, exit_type="SYSTEM_ERROR")

    for record in (worker(client, in_order), worker(client, overtaken)):
        assert (record.is_alive, record.pid, record.exit_detail) == (False, 11, "crashed")
    assert client.status()["counters"]["workers_crashed"] == 2
    assert not client.call("GetWorkerInfo", worker_id=os.urandom(28)).HasField("worker_table_data")


def test_worker_listings_put_the_living_first_and_filter(client, members):
    def listing(**request):
        reply = client.call("GetAllWorkerInfo", **request)
        found = [each.worker_address.worker_id for each in reply.worker_table_data]
        return found, reply.total, reply.num_filtered

    dead, paused = members.worker(), members.worker()
    members.end_worker(dead)
    client.call("UpdateWorkerDebuggerPort", worker_id=paused, debugger_port=5678)
    for delta in (2, -1):
        client.call(
            "UpdateWorkerNumPausedThreads", worker_id=paused, num_paused_threads_delta=delta
        )

    record = worker(client, paused)
    assert (record.debugger_port, record.num_paused_threads) == (5678, 1)
    assert listing() == ([paused, dead], 2, 0)
    assert listing(limit=1) == ([paused], 2, 0)
    assert listing(filters={"is_alive": True}) == ([paused], 2, 1)
    assert listing(filters={"exist_paused_threads": True}) == ([paused], 2, 1)

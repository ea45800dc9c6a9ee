"""What has ended is answered from the store, within bounds that never touch what is live."""

import json
import os
import time

from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import actor_spec, end_worker

AS_A_RAYLET = {"skip_submission_job_info_field": True, "skip_is_running_tasks_field": True}


def job_id(number):
    return number.to_bytes(4, "little")


def run_job(client, number, size=10, *, leaves_actor=False):
    client.call("AddJob", data={"job_id": job_id(number), "entrypoint": "x" * size})
    if leaves_actor:
        client.call("RegisterActor", task_spec=actor_spec(os.urandom(28), job_id(number)))
    client.call("MarkJobFinished", job_id=job_id(number))


def listed_jobs(client, **request):
    jobs = client.call("GetAllJobInfo", **request).job_info_list
    return sorted(int.from_bytes(job.job_id, "little") for job in jobs)


def test_what_has_ended_holds_no_memory_and_is_still_answered(client):
    worker_id, node_id, group_id = os.urandom(28), os.urandom(28), os.urandom(14) + job_id(1)
    spec = actor_spec(worker_id, job_id(1))
    group = {"placement_group_id": group_id, "bundles": [{"unit_resources": {"GPU": 1}}]}
    client.call("RegisterNode", node_info={"node_id": node_id, "node_manager_address": "127.0.0.1"})
    client.call("AddWorkerInfo", worker_data={"worker_address": {"worker_id": worker_id}})
    client.call("RegisterActor", task_spec=spec)
    client.call("CreatePlacementGroup", placement_group_spec=group)
    run_job(client, 1)

    client.call("RemovePlacementGroup", placement_group_id=group_id)
    end_worker(client, worker_id)
    client.call("UnregisterNode", node_id=node_id)

    accounts = client.status()["accounts"]
    tables = ("nodes", "jobs", "workers", "actors", "placement_groups")
    assert [accounts[name]["bytes"] for name in tables] == [0] * 5
    actor_id = spec["actor_creation_task_spec"]["actor_id"]
    actor = client.call("GetActorInfo", actor_id=actor_id).actor_table_data
    assert actor.state == actor.DEAD
    group = client.call("GetPlacementGroup", placement_group_id=group_id).placement_group_table_data
    assert group.state == group.REMOVED
    worker = client.call("GetWorkerInfo", worker_id=worker_id).worker_table_data
    assert (worker.worker_address.worker_id, worker.is_alive) == (worker_id, False)
    assert [node.node_id for node in client.call("GetAllNodeInfo").node_info_list] == [node_id]
    assert listed_jobs(client) == [1]


def test_a_raylets_listing_drops_the_oldest_jobs_but_none_with_a_live_actor(new_server):
    server = new_server(settings={"JOB_HISTORY_REPLY_SIZE": "35KB"}).start()
    client, dashboard = server.connect(), server.connect()
    client.call(
        "ControlPlanePubSubGcsService/GcsSubscriberCommandBatch",
        subscriber_id=os.urandom(28),
        commands=[{"channel_type": "GCS_JOB_CHANNEL", "subscribe_message": {}}],
    )
    for number in range(1, 11):
        run_job(client, number, 10_000, leaves_actor=number == 1)

    assert listed_jobs(client, **AS_A_RAYLET) == [1, 8, 9, 10]
    assert listed_jobs(dashboard, **AS_A_RAYLET) == list(range(1, 11))
    assert listed_jobs(client, job_or_submission_id=job_id(2).hex()) == [2]


def test_history_is_bounded_by_bytes_oldest_first(new_server):
    client = (
        new_server(settings={"HISTORY_SIZE": "25KB", "SWEEP_INTERVAL": "50ms"}).start().connect()
    )
    for number in range(1, 11):
        run_job(client, number, 10_000, leaves_actor=number == 1)

    wait_until(lambda: listed_jobs(client) == [1, 9, 10], "the oldest have gone")


def test_history_expires_and_what_is_live_does_not(new_server):
    client = (
        new_server(settings={"HISTORY_AGE": "200ms", "SWEEP_INTERVAL": "50ms"}).start().connect()
    )
    client.call("AddJob", data={"job_id": job_id(1)})
    run_job(client, 2, leaves_actor=True)
    run_job(client, 3)

    wait_until(lambda: listed_jobs(client, **AS_A_RAYLET) == [1, 2], "the finished job has gone")
    assert client.call("GetAllActorInfo").total == 1


def test_a_submission_is_found_without_reading_what_ended_before_it(client):
    now_ms = time.time_ns() // 10**6
    for number, (name, start_ms) in enumerate(
        {"past": now_ms, "future": now_ms + 10**7}.items(), 1
    ):
        record = json.dumps({"start_time": start_ms}).encode()
        key = f"_ray_internal_job_info_{name}".encode()
        client.call("InternalKVPut", namespace=b"job", key=key, value=record)
        config = {"metadata": {"job_submission_id": name}}
        client.call("AddJob", data={"job_id": job_id(number), "config": config})
        client.call("MarkJobFinished", job_id=job_id(number))

    assert listed_jobs(client, job_or_submission_id="past") == [1]
    assert listed_jobs(client, job_or_submission_id="future") == []

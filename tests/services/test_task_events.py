import os

from ray.core.generated import common_pb2

from tests.real_ray.harness import wait_until
from tests.wire.members import with_server

JOB = b"\1\0\0\0"
RUNNING, FINISHED, FAILED = common_pb2.RUNNING, common_pb2.FINISHED, common_pb2.FAILED
WAITING = common_pb2.PENDING_NODE_ASSIGNMENT
NO_DELAYS = {
    "gcs_mark_task_failed_on_worker_dead_delay_ms": 0,
    "gcs_mark_task_failed_on_job_done_delay_ms": 0,
}


def task(name, state, job_id=JOB, worker_id=None, **info):
    return {
        "task_id": os.urandom(20) + job_id,
        "job_id": job_id,
        "task_info": {"name": name, **info},
        "state_updates": {"state_ts_ns": {state: 1}, "worker_id": worker_id},
    }


def part_of(whole, **fields):
    return {"task_id": whole["task_id"], "job_id": whole["job_id"], **fields}


def report(client, *events, **data):
    client.call("AddTaskEventData", data={"events_by_task": events, **data})


def listed(client, **request):
    return client.call("GetTaskEvents", **request).events_by_task


def names(client, **request):
    return [event.task_info.name for event in listed(client, **request)]


def in_state(client, state):
    return names(client, filters={"state_filters": [{"state": state}]})


def test_parts_merge_in_any_order_and_attempts_stay_apart(client):
    first = task("retried", WAITING)
    report(client, part_of(first, state_updates={"state_ts_ns": {RUNNING: 2}, "worker_pid": 7}))
    assert not listed(client), "An attempt that nobody has defined is not listed"
    report(client, first, first | {"attempt_number": 1})

    running, retry = listed(client)
    assert dict(running.state_updates.state_ts_ns) == {WAITING: 1, RUNNING: 2}
    assert (running.task_info.name, running.state_updates.worker_pid) == ("retried", 7)
    assert (retry.attempt_number, dict(retry.state_updates.state_ts_ns)) == (1, {WAITING: 1})


def test_a_limit_cuts_running_work_last_and_says_how_much_it_cut(client):
    report(client, task("running", RUNNING), task("waiting", WAITING), task("failed", FAILED))
    report(client, *(task(f"finished {number}", FINISHED) for number in range(600)))
    assert names(client, limit=4) == ["running", "waiting", "failed", "finished 599"]
    reply = client.call(
        "GetTaskEvents", limit=1, filters={"state_filters": [{"state": "finished"}]}
    )
    assert (reply.num_total_stored, reply.num_filtered_on_gcs, reply.num_truncated) == (603, 3, 599)


def test_filters_all_apply(client):
    actor_id, other_job = os.urandom(16), b"\2\0\0\0"
    call = task("Call", RUNNING, actor_id=actor_id, type="ACTOR_TASK")
    driver = task("driver", RUNNING, type="DRIVER_TASK") | {"task_id": b"\xff" * 20 + JOB}
    report(client, call, driver, task("other", FINISHED, other_job))

    def found(**filters):
        return sorted(names(client, filters=filters))

    assert found(exclude_driver=True) == ["Call", "other"]
    assert found(job_filters=[{"job_id": other_job}]) == ["other"]
    assert found(job_filters=[{"job_id": other_job, "predicate": "NOT_EQUAL"}]) == [
        "Call",
        "driver",
    ]
    assert found(task_filters=[{"task_id": call["task_id"]}]) == ["Call"]
    assert found(actor_filters=[{"actor_id": actor_id}]) == ["Call"]
    assert found(task_name_filters=[{"task_name": "cALL"}]) == ["Call"]
    assert not found(task_name_filters=[{"task_name": "Call"}], job_filters=[{"job_id": other_job}])
    unknown = {"job_filters": [{"job_id": JOB, "predicate": 7}]}
    assert client.call("GetTaskEvents", filters=unknown).status.code == 34


@with_server(ray_config={"task_events_max_num_task_in_gcs": 4})
def test_the_count_cap_evicts_finished_work_first_and_counts_it(client):
    report(client, task("running", RUNNING), task("waiting", WAITING), task("failed", FAILED))
    finished = [task(f"finished {number}", FINISHED) for number in range(10)]
    report(client, *finished)
    assert names(client) == ["running", "waiting", "failed", "finished 9"]
    assert client.call("GetTaskEvents").num_status_task_events_dropped == 9

    report(client, finished[0] | {"state_updates": {"state_ts_ns": {RUNNING: 1}}})
    assert in_state(client, "RUNNING") == ["running"], "A late part must not revive its attempt"
    report(client, *(task("new", RUNNING) for _ in range(3)))
    assert names(client) == ["new", "new", "new", "running"]
    assert client.status()["drops"]["task_attempts"] == 12


@with_server(settings={"TASK_EVENT_BUFFER": "64KiB"})
def test_the_byte_cap_evicts_finished_work_first_and_counts_it(client):
    report(client, task("running", RUNNING))
    for _ in range(10):
        report(client, *(task("x" * 2000, FINISHED) for _ in range(10)))
    status, kept = client.status(), names(client)
    assert kept[0] == "running"
    assert 32 << 10 < status["accounts"]["task_events"]["bytes"] <= 64 << 10
    assert status["drops"]["task_attempts"] == 101 - len(kept)


@with_server(ray_config={"task_events_max_num_profile_events_per_task": 3})
def test_an_attempt_keeps_its_newest_profile_events(client):
    whole = task("profiled", RUNNING)
    report(client, whole, num_profile_events_dropped=10)
    for number in range(5):
        report(client, part_of(whole, profile_events={"events": [{"event_name": str(number)}]}))
    reply = client.call("GetTaskEvents")
    assert [each.event_name for each in reply.events_by_task[0].profile_events.events] == [*"234"]
    assert reply.num_profile_task_events_dropped == 12


def test_an_attempt_that_its_worker_dropped_is_forgotten_and_counted_once(client):
    lost = task("lost", RUNNING)
    report(client, lost, task("kept", RUNNING))
    for _ in range(2):
        report(client, lost, dropped_task_attempts=[{"task_id": lost["task_id"]}])
    assert names(client) == ["kept"]
    assert client.call("GetTaskEvents").num_status_task_events_dropped == 1


@with_server(ray_config=NO_DELAYS)
def test_unfinished_attempts_fail_with_their_worker_node_or_job(client, members):
    node, job_id = members.node(), members.job()
    crashing, on_node = members.worker(), members.worker(node)
    report(
        client,
        task("done", FINISHED, job_id, crashing),
        task("by worker", RUNNING, job_id, crashing),
        task("by node", RUNNING, job_id, on_node),
        task("by job", WAITING, job_id),
        task("elsewhere", RUNNING, members.job()),
    )
    members.end_worker(crashing, exit_type="NODE_OUT_OF_MEMORY", exit_detail="too big")
    assert wait_until(lambda: in_state(client, "FAILED"), "a task has failed") == ["by worker"]
    [failed] = listed(client, filters={"state_filters": [{"state": "FAILED"}]})
    assert "too big" in failed.state_updates.error_info.error_message
    members.remove_node(node)
    wait_until(lambda: in_state(client, "FAILED") == ["by node", "by worker"], "two have failed")
    client.call("MarkJobFinished", job_id=job_id)
    wait_until(lambda: "by job" in in_state(client, "FAILED"), "the job's task has failed")
    assert (in_state(client, "RUNNING"), in_state(client, "FINISHED")) == (["elsewhere"], ["done"])


def test_the_aggregators_events_become_the_same_rows(client):
    task_id, lost, actor_id, node_id = (os.urandom(size) for size in (24, 24, 16, 28))
    attempt = {"task_id": task_id, "job_id": JOB}
    function = {"python_function_descriptor": {"class_name": "a.Model", "function_name": "fit"}}
    definition = {"actor_task_name": "fit", "actor_func": function, "actor_id": actor_id}

    def step(state, seconds, **fields):
        steps = [{"state": state, "timestamp": {"seconds": seconds}}]
        event = {**attempt, "state_transitions": steps, **fields}
        return {"event_type": "TASK_LIFECYCLE_EVENT", "task_lifecycle_event": event}

    events = [
        step(RUNNING, 1, node_id=node_id, worker_pid=7),
        {
            "event_type": "ACTOR_TASK_DEFINITION_EVENT",
            "actor_task_definition_event": attempt | definition,
        },
        step(FINISHED, 2),
        {"event_type": "NODE_LIFECYCLE_EVENT"},
        {
            "event_type": "TASK_PROFILE_EVENT",
            "task_profile_events": attempt | {"profile_events": {"events": [{"event_name": "e"}]}},
        },
    ]
    metadata = {"dropped_task_attempts": [{"task_id": lost}]}
    client.call("AddEvents", events_data={"events": events, "task_events_metadata": metadata})

    reply = client.call("GetTaskEvents")
    [row] = reply.events_by_task
    assert (row.task_info.func_or_class_name, row.task_info.actor_id) == ("Model.fit", actor_id)
    assert dict(row.state_updates.state_ts_ns) == {RUNNING: 10**9, FINISHED: 2 * 10**9}
    assert (row.state_updates.node_id, row.state_updates.worker_pid) == (node_id, 7)
    assert row.profile_events.events[0].event_name == "e"
    assert reply.num_status_task_events_dropped == 1


@with_server(settings={"TASK_EVENT_BUFFER": "64KiB"})
def test_one_huge_attempt_pushes_no_others_out(client):
    report(client, task("running", RUNNING), task("finished", FINISHED))
    report(client, task("x" * 100_000, RUNNING))
    assert names(client) == ["running", "finished"]
    assert client.status()["drops"]["task_attempts"] == 1


def test_a_finished_jobs_attempts_leave_memory_and_are_still_listed_and_merged(client):
    first, second = task("first", FINISHED), task("second", FAILED)
    client.call("AddJob", data={"job_id": JOB})
    report(client, first, second, task("elsewhere", FINISHED, b"\2\0\0\0"))
    client.call("MarkJobFinished", job_id=JOB)
    wait_until(lambda: client.status()["accounts"]["task_events"]["entries"] == 1, "they leave")

    assert sorted(names(client)) == ["elsewhere", "first", "second"]
    assert in_state(client, "FAILED") == ["second"]
    assert len(names(client, filters={"job_filters": [{"job_id": JOB}]})) == 2
    assert names(client, filters={"task_filters": [{"task_id": first["task_id"]}]}) == ["first"]
    assert client.call("GetTaskEvents", limit=1).num_truncated == 2

    report(client, part_of(first, state_updates={"worker_pid": 7}))

    pids = [(e.task_info.name, e.state_updates.worker_pid) for e in listed(client)]
    assert sorted(pids) == [("elsewhere", 0), ("first", 7), ("second", 0)]


@with_server(ray_config={"task_events_max_num_task_in_gcs": 3})
def test_finished_jobs_attempts_count_against_the_cap_and_go_first(client):
    client.call("AddJob", data={"job_id": JOB})
    report(client, task("older", FINISHED), task("newer", FINISHED))
    client.call("MarkJobFinished", job_id=JOB)
    wait_until(lambda: not client.status()["accounts"]["task_events"]["entries"], "they leave")

    report(client, *(task(name, FINISHED, b"\2\0\0\0") for name in "ab"))

    assert names(client) == ["b", "a", "newer"]
    assert client.status()["drops"]["task_attempts"] == 1


@with_server(ray_config={**NO_DELAYS, "task_events_max_num_task_in_gcs": 20_000})
def test_old_finished_attempts_are_compressed_and_still_merged_listed_and_ended(client):
    client.call("AddJob", data={"job_id": JOB})
    tasks = [task(f"{number}-" + "f" * 1000, FINISHED) for number in range(21_000)]
    for start in range(0, len(tasks), 1000):
        report(client, *tasks[start : start + 1000])
    assert client.status()["accounts"]["task_events"]["bytes"] < 20_000 * 800

    late, failing = tasks[1500], tasks[1501]
    report(client, part_of(late, state_updates={"worker_pid": 7}))
    report(client, part_of(failing, state_updates={"state_ts_ns": {FAILED: 2}}))

    def check_listing():
        found = {event.task_id: event for event in listed(client)}
        kept = {each["task_id"]: each["task_info"]["name"] for each in tasks[1000:]}
        assert {task_id: event.task_info.name for task_id, event in found.items()} == kept
        assert found[late["task_id"]].state_updates.worker_pid == 7
        assert in_state(client, "FAILED") == [failing["task_info"]["name"]]

    check_listing()
    client.call("MarkJobFinished", job_id=JOB)
    account = wait_until(
        lambda: not (now := client.status()["accounts"]["task_events"])["entries"] and now,
        "they have left memory",
    )
    assert account["bytes"] == 1000 * 100  # The marks of the dropped ones.
    check_listing()

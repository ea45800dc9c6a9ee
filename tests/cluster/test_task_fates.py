"""What listings say of tasks whose owner, worker or server has died."""

import pytest

from gcs.base import ids
from gcs.cluster.tasks.query import list_attempts
from gcs.ports.store import Table
from gcs.protos import common_pb2
from gcs.protos import tasks_pb2 as pb
from tests.simulation.raylet import Client


def task_id(stage, number):
    return number.to_bytes(8) + ids.nil(12) + stage.driver.job_id


def report(stage, number, *states, parent=None, worker=None, attempt=0):
    """With a parent, it is the owner's first report."""
    event = pb.TaskEvents(
        task_id=task_id(stage, number), job_id=stage.driver.job_id, attempt_number=attempt
    )
    for state in states:
        event.state_updates.state_ts_ns[common_pb2.TaskStatus.Value(state)] = (
            stage.server.now_ms() * 1_000_000
        )
    if parent:
        event.task_info.parent_task_id = parent
    if worker:
        event.state_updates.worker_id = worker.id
    stage.cluster.tasks.add([(event, event.SerializeToString())])
    stage.run(0.1)


def listed(stage):
    cluster = stage.cluster
    pieces = list_attempts(cluster.tasks, cluster.task_archive, pb.GetTaskEventsRequest(), 1 << 20)
    found = {}
    for each in pb.GetTaskEventsReply.FromString(b"".join(pieces)).events_by_task:
        update = each.state_updates
        state = common_pb2.TaskStatus.Name(max(update.state_ts_ns))
        if update.HasField("error_info"):
            state += " " + common_pb2.ErrorType.Name(update.error_info.error_type)
        found[int.from_bytes(each.task_id[:8])] = state
    return found


@pytest.fixture
def driver_task(stage):
    return ids.nil(20) + stage.driver.job_id


def new_worker(stage):
    worker = Client(stage.head, common_pb2.WORKER)
    stage.run(0.1)
    return worker


def test_the_tasks_of_an_actor_end_with_the_process_that_made_them(stage):
    stage.node(CPU=1)
    actor = stage.actor(max_actor_restarts=1)
    parent = ids.nil(8) + actor.id
    report(stage, 1, "PENDING_NODE_ASSIGNMENT", parent=parent)
    stage.run(5)
    actor.workers[0].die()
    stage.run(1)
    report(stage, 2, "PENDING_NODE_ASSIGNMENT", parent=parent)
    stage.run(20)
    assert listed(stage) == {1: "FAILED OWNER_DIED", 2: "PENDING_NODE_ASSIGNMENT"}

    actor.kill()
    stage.run(5)
    assert listed(stage)[2] == "FAILED OWNER_DIED"


def test_the_tasks_of_a_task_end_with_the_worker_of_their_own_attempt(stage, driver_task):
    first, second = new_worker(stage), new_worker(stage)
    report(stage, 1, "RUNNING", parent=driver_task, worker=first)
    report(stage, 2, "PENDING_ARGS_AVAIL", parent=task_id(stage, 1))
    first.die()
    report(stage, 1, "RUNNING", parent=driver_task, worker=second, attempt=1)
    report(stage, 3, "PENDING_ARGS_AVAIL", parent=task_id(stage, 1))

    stage.run(5)

    assert [listed(stage)[each] for each in (2, 3)] == ["FAILED OWNER_DIED", "PENDING_ARGS_AVAIL"]


def test_a_task_outlives_its_job_with_the_detached_actor_that_owns_it(stage, driver_task):
    stage.node(CPU=1)
    actor = stage.actor(is_detached=True)
    report(stage, 1, "RUNNING", parent=ids.nil(8) + actor.id)
    report(stage, 2, "RUNNING", parent=driver_task)

    stage.driver.exit()
    stage.run(14.5)
    report(stage, 3, "RUNNING", parent=ids.nil(8) + actor.id)
    stage.run(25)

    assert listed(stage) == {1: "RUNNING", 2: "FAILED WORKER_DIED", 3: "RUNNING"}


def test_an_owner_is_found_although_its_own_task_is_reported_late(stage, driver_task):
    report(stage, 2, "PENDING_ARGS_AVAIL", parent=task_id(stage, 1))
    stage.run(10)
    report(stage, 1, "FINISHED", parent=driver_task, worker=(worker := new_worker(stage)))

    worker.die()
    stage.run(15)

    assert listed(stage) == {1: "FINISHED", 2: "FAILED OWNER_DIED"}


@pytest.mark.parametrize("is_archived", [False, True])
def test_a_report_beats_a_guess(stage, driver_task, is_archived):
    worker = new_worker(stage)
    report(stage, 1, "RUNNING", parent=driver_task, worker=worker)
    worker.die()
    if is_archived:
        stage.driver.exit()
    stage.run(30)
    assert listed(stage) == {1: "FAILED WORKER_DIED"}
    assert stage.cluster.task_archive.count() == is_archived

    report(stage, 1, "FINISHED")

    assert listed(stage) == {1: "FINISHED"}


def test_long_tasks_survive_crashes_and_every_other_is_counted(stage, driver_task):
    report(stage, 1, "RUNNING", parent=driver_task)
    report(stage, 2, "PENDING_NODE_ASSIGNMENT", parent=driver_task)
    stage.run(3)
    report(stage, 3, "FINISHED", parent=driver_task)
    report(stage, 4, "RUNNING", parent=driver_task)

    stage.restart()
    stage.run(0.1)
    assert listed(stage) == {1: "RUNNING", 2: "PENDING_NODE_ASSIGNMENT"}
    report(stage, 1, "FINISHED")
    stage.restart()
    stage.run(0.1)

    assert listed(stage) == {1: "FINISHED", 2: "PENDING_NODE_ASSIGNMENT"}
    assert stage.cluster.status()["drops"]["task_attempts"] == 2
    stage.driver.exit()
    stage.run(60)
    assert len(list(stage.server.store.live(Table.TASK_EVENTS))) == 1, "Only the count is left"

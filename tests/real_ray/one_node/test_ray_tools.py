"""Ray's own ways of looking at a cluster: `ray status`, the state API and the dashboard."""

import re

import pytest
import ray
from ray.exceptions import RayTaskError
from ray.util import state
from ray.util.placement_group import placement_group, remove_placement_group

from tests.real_ray.actors import Counter
from tests.real_ray.harness import in_driver, kept, wait_until


def test_ray_status_shows_usage_and_demand(cluster, driver):
    def add_load():
        kept().busy = Counter.options(num_cpus=1).remote()
        kept().waiting = Counter.options(resources={"telescope": 1}).remote()
        kept().group = placement_group([{"antenna": 1}] * 2, strategy="STRICT_SPREAD")
        ray.get(kept().busy.pid.remote())

    def remove_load():
        ray.kill(kept().busy)
        ray.kill(kept().waiting)
        remove_placement_group(kept().group)

    def shows_the_load():
        report = cluster.sandbox.run("ray", "status", "--address", cluster.address).stdout
        print(report)
        expected = (r"1\.0/2\.0 CPU", r"'telescope': 1.*: 1\+ pending", r"'antenna'.*STRICT_SPREAD")
        return all(re.search(pattern, report) for pattern in expected)

    with cluster.serving("GetClusterResourceState"):
        driver.call(add_load)
        wait_until(shows_the_load, "`ray status` shows the load")
        driver.call(remove_load)


@in_driver("AddTaskEventData", "GetTaskEvents")
def test_the_state_api_lists_tasks_with_their_outcomes():
    @ray.remote
    def check_even(number):
        if number % 2:
            raise ArithmeticError(f"{number} is odd")

    calls = [check_even.options(name="listed").remote(number) for number in (0, 2, 3)]
    with pytest.raises(RayTaskError):
        ray.get(calls)

    def listed(*filters):
        return state.list_tasks(filters=[("name", "=", "listed"), *filters], detail=True)

    outcomes = ["FAILED", "FINISHED", "FINISHED"]
    wait_until(lambda: sorted(task.state for task in listed()) == outcomes, "all three are listed")
    [failed] = listed(("state", "=", "FAILED"))
    assert failed.task_id == calls[2].task_id().hex()
    assert failed.node_id == ray.get_runtime_context().get_node_id()
    assert "3 is odd" in failed.error_message


@in_driver("GetAllActorInfo", "GetAllPlacementGroup", "GetAllWorkerInfo", "GetAllJobInfo")
def test_the_state_api_lists_actors_groups_workers_jobs_and_nodes():
    context = ray.get_runtime_context()
    actor = Counter.options(name="visible").remote()
    pid = ray.get(actor.pid.remote())
    group = placement_group([{"CPU": 1}], name="visible")
    assert group.wait(60)

    listed = state.get_actor(actor._actor_id.hex())
    assert (listed.state, listed.class_name, listed.pid) == ("ALIVE", "Counter", pid)
    assert state.get_placement_group(group.id.hex()).state == "CREATED"
    assert pid in [worker.pid for worker in state.list_workers(limit=1000) if worker.is_alive]
    assert {job.job_id: job.status for job in state.list_jobs()}[context.get_job_id()] == "RUNNING"
    [node] = state.list_nodes()
    assert (node.node_id, node.state, node.is_head_node) == (context.get_node_id(), "ALIVE", True)
    ray.kill(actor)
    remove_placement_group(group)


def test_ray_health_check_passes_and_the_server_has_written_no_error(cluster):
    with cluster.serving("GetClusterId"):
        cluster.sandbox.run("ray", "health-check", "--address", cluster.address)
    # Ray would forward every line of this file to every driver.
    assert (cluster.sandbox.logs / "gcs_server.err").read_text() == ""

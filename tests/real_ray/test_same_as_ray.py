"""Behaviour that users rely on. The slow variants show that Ray's own server has it too."""

import json

import pytest
import ray
from ray.util.placement_group import (
    PlacementGroup,
    placement_group,
    placement_group_table,
    remove_placement_group,
)

from tests.real_ray.actors import Counter, wait_for_free_cpus
from tests.real_ray.harness import StartedCluster, sandbox_for, wait_until

LOOKALIKES = {
    "worker_group_x": 1
}  # It is no resource of a bundle. One with an index aborts a raylet.


@pytest.fixture(scope="module", params=["ours", pytest.param("rays", marks=pytest.mark.slow)])
def cluster(request):
    cluster = StartedCluster(sandbox_for(request))
    cluster.sandbox.environment |= {
        "RAY_max_grpc_message_size": "-1",
        "RAY_max_placement_group_load_report_size": "2",
        "GCS_SERVER_SWEEP_INTERVAL": "200ms",
    }
    resources = f"--resources={json.dumps(LOOKALIKES)}"
    cluster.start_head("--num-cpus=2", "--num-gpus=1", resources, ours=request.param == "ours")
    return cluster


def outcome(bundles, strategy):
    wait_for_free_cpus()
    group = placement_group(bundles, strategy)

    def state():
        return placement_group_table(group)["stats"]["scheduling_state"]

    wait_until(lambda: state() != "QUEUED", "it has been tried")
    found = state()
    remove_placement_group(group)
    return found


@pytest.mark.parametrize(
    ("bundles", "strategy", "expected"),
    [
        ([{"GPU": 1 / 6}] * 6, "PACK", "FINISHED"),
        ([{"CPU": 2 / 3}] * 3, "STRICT_PACK", "FINISHED"),
        ([{"CPU": 2.00009}], "PACK", "FINISHED"),
        ([{"CPU": 1, "absent": 0.00001}], "PACK", "FINISHED"),
        ([{"CPU": 1, "absent": 0}], "PACK", "FINISHED"),
        ([LOOKALIKES], "PACK", "FINISHED"),
        ([{"CPU": 2.0002}], "PACK", "INFEASIBLE"),
        ([{"cpu": 1}], "PACK", "INFEASIBLE"),
        ([{"CPU": 2}] * 2, "PACK", "NO_RESOURCES"),
        ([{"CPU": 2}] * 2, "SPREAD", "NO_RESOURCES"),
        ([{"CPU": 2}] * 2, "STRICT_PACK", "INFEASIBLE"),
        ([{"CPU": 1}] * 2, "STRICT_SPREAD", "INFEASIBLE"),
    ],
    ids=str,
)
def test_what_becomes_of_a_group(driver, bundles, strategy, expected):
    assert driver.call(outcome, bundles, strategy) == expected


def test_a_task_of_a_detached_actor_creates_a_group_after_its_job_has_ended(cluster, driver):
    def deploy():
        actor = Counter.options(name="deployed", lifetime="detached").remote()
        ray.get(actor.value.remote())
        return ray.get_runtime_context().get_job_id()

    def use_it(job_id):
        def is_finished():
            return any(job["IsDead"] for job in ray._private.state.jobs() if job["JobID"] == job_id)

        wait_until(is_finished, "the job has ended")
        create = ray.remote(num_cpus=0)(lambda: placement_group([{"CPU": 1}]))
        group = ray.get(ray.get_actor("deployed").call.remote(lambda: ray.get(create.remote())))
        assert group.wait(30)
        assert not placement_group([{"CPU": 2}]).wait(1)  # Some sweeps pass.
        state = placement_group_table(group)["state"]
        for each in placement_group_table():
            remove_placement_group(PlacementGroup(ray.PlacementGroupID.from_hex(each)))
        return state

    with cluster.driver() as deployer:
        job_id = deployer.call(deploy)
    assert driver.call(use_it, job_id) == "CREATED"


def test_the_autoscaler_is_told_of_no_more_groups_than_ray_is_set_to(driver):
    def reported():
        from ray.autoscaler.v2.sdk import get_cluster_resource_state

        groups = [placement_group([{"absent": 1}]) for _ in range(5)]
        assert not groups[-1].wait(0.5)
        state = get_cluster_resource_state(ray._private.worker.global_worker.gcs_client)
        for group in groups:
            remove_placement_group(group)
        return len(state.pending_gang_resource_requests)

    assert driver.call(reported) == 2

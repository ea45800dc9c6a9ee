"""Cases that Ray's own server gets wrong, on real raylets."""

import os
import time
from pathlib import Path

import pytest
import ray
from ray._raylet import IMPLICIT_RESOURCE_PREFIX, GcsClient
from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION as PREEMPTION
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from ray.util.state import list_nodes, list_tasks

from tests.real_ray.actors import Counter, bundle_nodes, in_bundle, wait_for_actor_state
from tests.real_ray.harness import (
    QUICK_HEALTH_CHECKS,
    RayCluster,
    RemotePython,
    in_driver,
    kept,
    sandbox_for,
    wait_until,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(request):
    """Its nodes have (4, 0), (16, 2) and (8, 2) of "core" and of GPUs."""
    sandbox = sandbox_for(request)
    sandbox.environment["RAY_RUNTIME_ENV_TEMPORARY_REFERENCE_EXPIRATION_S"] = "2"
    cluster = RayCluster(
        sandbox,
        system_config=QUICK_HEALTH_CHECKS,
        include_dashboard=True,
        num_cpus=1,
        resources={"core": 4},
    )
    for cores in (16, 8):
        cluster.add_node(num_cpus=0, num_gpus=2, resources={"core": cores})
    return cluster


def placed(bundles, strategy="PACK"):
    group = placement_group(bundles, strategy)
    assert group.wait(20), placement_group_table(group)
    return group


@in_driver("CreatePlacementGroup")
def test_groups_that_fit_are_placed():
    for bundles, strategy, node_count in [
        ([{"GPU": 0.6}] * 3, "PACK", 2),
        ([{"GPU": 1, "core": 1}, {"core": 16}], "PACK", 2),
        ([{"GPU": 1, "core": 1}, {"core": 16}], "SPREAD", 2),
        ([{"GPU": each} for each in (0.5, 0.4, 0.3, 0.3, 0.3, 0.2)], "STRICT_PACK", 1),
    ]:
        group = placed(bundles, strategy)
        assert len(set(bundle_nodes(group))) == node_count
        remove_placement_group(group)
        wait_until(lambda: ray.available_resources().get("GPU") == 4, "the GPUs are free")


@in_driver("CreatePlacementGroup")
def test_a_bundle_may_ask_for_an_implicit_resource():
    name = IMPLICIT_RESOURCE_PREFIX + "replica"
    group = placed([{"core": 1, name: 1}, {"core": 1, name: 1}, {name: 1}])
    assert len(set(bundle_nodes(group))) == 3
    fourth = placement_group([{name: 0.5}])
    assert not fourth.wait(1)

    actor = Counter.options(
        num_cpus=0, resources={"core": 1, name: 1}, scheduling_strategy=in_bundle(group, 1)
    ).remote()
    assert ray.get(actor.node_id.remote(), timeout=30) == bundle_nodes(group)[1]

    remove_placement_group(group)
    assert fourth.wait(20)
    remove_placement_group(fourth)
    assert all(node["Alive"] for node in ray.nodes())


def test_a_driver_is_told_that_its_group_can_never_fit(driver):
    group = driver.call(lambda: placement_group([{"core": 17}]))
    words = "Bundle 0 needs 17 core, but no node has more than 16 core in all."
    wait_until(lambda: words in driver.output, "the warning is printed")
    assert driver.call(placement_group_table, group)["state"] == "PENDING"
    driver.call(remove_placement_group, group)


@in_driver("RegisterActor")
def test_the_name_of_a_dead_actor_is_free():
    first = Counter.options(name="phoenix", num_cpus=0).remote(5)
    first.call.remote(lambda: os._exit(1))
    wait_for_actor_state(first._actor_id.hex(), "DEAD")

    second = Counter.options(name="phoenix", num_cpus=0, get_if_exists=True).remote(7)

    assert ray.get(second.value.remote()) == 7


def task_states(name):
    tasks = list_tasks(filters=[("name", "=", name)], raise_on_missing_output=False)
    return [(each.state, each.error_type) for each in tasks]


@in_driver("AddTaskEventData")
def test_queued_tasks_fail_with_the_actor_that_owns_them():
    queued = ray.remote(lambda: None).options(name="queued", num_cpus=0, resources={"none": 1})
    owner = Counter.options(num_cpus=0).remote()
    ray.get(owner.call.remote(lambda: [queued.remote() for _ in range(5)]))
    wait_until(lambda: len(task_states("queued")) == 5, "they are listed")

    ray.kill(owner)

    wait_until(lambda: task_states("queued") == [("FAILED", "OWNER_DIED")] * 5, "they fail", 10)


def test_a_long_task_is_listed_through_a_crash(cluster, driver, tmp_path):
    def start():
        wait = ray.remote(lambda: wait_until((tmp_path / "go").exists, "it may end"))
        kept().task = wait.options(name="long").remote()
        ray.get(ray.remote(lambda: None).options(name="short", num_cpus=0).remote())
        wait_until(lambda: task_states("long") == [("RUNNING", None)], "it runs")
        time.sleep(3.5)

    driver.call(start)
    cluster.crash_server()

    assert driver.call(task_states, "long") == [("RUNNING", None)]
    assert cluster.status()["drops"]["task_attempts"] >= 1
    (tmp_path / "go").touch()
    wait_until(lambda: driver.call(task_states, "long") == [("FINISHED", None)], "it has finished")


def preempt(address, node_id):
    deadline_ms = int(time.time() * 1000) + 1000
    GcsClient(address).drain_node(node_id, PREEMPTION, b"the spot price rose", deadline_ms)


@ray.remote(max_restarts=2, num_cpus=0, resources={"spot": 1})
class Fragile:
    """Only its first constructor does not crash."""

    def __init__(self, runs, is_slow):
        with runs.open("a") as file:
            file.write("run\n")
        if len(runs.read_text().split()) > 1:
            os._exit(1)
        time.sleep(60 * is_slow)


@pytest.mark.parametrize("in_constructor", [False, True])
def test_a_preemption_costs_exactly_nothing(cluster, driver, tmp_path, in_constructor):
    node, runs = cluster.add_node(num_cpus=0, resources={"spot": 1}), tmp_path / "runs"

    def start():
        kept().actor = Fragile.remote(runs, in_constructor)
        wait_until(runs.exists, "its constructor runs")
        if not in_constructor:
            ray.get(kept().actor.__ray_ready__.remote())
        return kept().actor._actor_id.hex()

    actor_id = driver.call(start)
    driver.call(preempt, cluster.address, node.id)
    cluster.crash_server()
    cluster.kill_node(node)
    spare = cluster.add_node(num_cpus=0, resources={"spot": 1})

    driver.call(lambda: wait_for_actor_state(actor_id, "DEAD")["State"])
    assert len(runs.read_text().split()) == 4
    [dead] = [each for each in driver.call(list_nodes) if each.node_id == node.id]
    assert "the spot price rose" in dead.state_message
    cluster.kill_node(spare)


def test_a_notebook_uses_its_runtime_env_again(cluster, tmp_path):
    (tmp_path / "note.txt").write_text("still here")
    address, notebook = cluster.address, RemotePython(cluster.sandbox)

    def first_cell():
        kept().env = {"working_dir": str(tmp_path)}
        ray.init(address, runtime_env=kept().env)
        ray.shutdown()

    def second_cell():
        ray.init(address, runtime_env=kept().env)
        read = ray.remote(num_cpus=0, resources={"fresh": 1})(lambda: Path("note.txt").read_text())
        return ray.get(read.remote(), timeout=30)

    notebook.call(first_cell)
    wait_until(lambda: cluster.status()["accounts"]["unused_packages"]["entries"], "it is unused")
    cluster.add_node(num_cpus=0, resources={"fresh": 1})

    assert notebook.call(second_cell) == "still here"


def test_an_actor_restarts_with_the_package_of_a_job_that_has_ended(cluster, driver, tmp_path):
    (tmp_path / "note.txt").write_text("borrowed")
    first = cluster.add_node(num_cpus=0, resources={"borrower": 1})

    def start(uri):
        options = {"num_cpus": 0, "resources": {"borrower": 1}, "runtime_env": {"working_dir": uri}}
        kept().actor = Counter.options(max_restarts=1, max_task_retries=1, **options).remote()

    def read():
        return ray.get(kept().actor.call.remote(lambda: Path("note.txt").read_text()), timeout=60)

    with cluster.driver(runtime_env={"working_dir": str(tmp_path)}) as uploader:
        uri = uploader.call(lambda: ray.get_runtime_context().runtime_env["working_dir"])
        driver.call(start, uri)
        assert driver.call(read) == "borrowed"
    unused = cluster.status()["accounts"]["unused_packages"]["entries"]
    time.sleep(3)  # The uploader's temporary reference runs out.
    assert cluster.status()["accounts"]["unused_packages"]["entries"] == unused

    cluster.kill_node(first)
    cluster.add_node(num_cpus=0, resources={"borrower": 1})

    assert driver.call(read) == "borrowed"

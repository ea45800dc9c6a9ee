"""The whole head is lost, with its disk, while an actor on another node lives on."""

import shutil

import pytest
import ray

from tests.real_ray.harness import StartedCluster
from tests.real_ray.recovery import steps

pytestmark = pytest.mark.slow


def start_with_detached_work(sandbox, **head):
    cluster = StartedCluster(sandbox)
    cluster.start_head("--num-cpus=0", **head)
    cluster.add_node(num_cpus=1)
    with cluster.driver() as driver:
        return cluster, driver.call(steps.leave_detached_work)


def check_detached_work(cluster, before, heads):
    with cluster.driver() as driver:
        assert driver.call(steps.describe_detached_work) == before
        assert driver.call(steps.job_number) >= heads
        alive = driver.call(lambda: sorted(node["Alive"] for node in ray.nodes()))
        assert alive == [False] * (heads - 1) + [True, True]
        driver.call(steps.use_a_new_actor)
        assert driver.call(lambda: steps.kill_and_await_restart(ray.get_actor("kept"))) == 100
        return driver.call(steps.describe_detached_work)


@pytest.mark.parametrize("store", ["durable", "redis"], indirect=True)
def test_a_new_head_resumes_the_cluster(sandbox, store):
    cluster, before = start_with_detached_work(sandbox)
    cluster.lose_head()
    cluster.start_head("--num-cpus=0")
    with cluster.serving("CreateActor"):
        check_detached_work(cluster, before, heads=2)


def test_a_new_head_resumes_from_a_backup_of_the_default_store(sandbox):
    cluster, before = start_with_detached_work(sandbox)
    sandbox.run("gcs", "backup", sandbox.home / "backup", f"--address={cluster.address}")
    cluster.lose_head()

    shutil.copytree(sandbox.home / "backup", sandbox.home / "volume")
    sandbox.environment["RAY_gcs_storage"] = "rocksdb"
    sandbox.environment["RAY_gcs_storage_path"] = str(sandbox.home / "volume")
    cluster.start_head("--num-cpus=0")
    with cluster.serving("CreateActor"):
        check_detached_work(cluster, before, heads=2)


def test_heads_with_rays_server_and_with_ours_take_turns_on_one_redis(sandbox, redis):
    cluster, before = start_with_detached_work(sandbox, ours=False)
    cluster.lose_head()
    cluster.start_head("--num-cpus=0")
    with cluster.serving("CreateActor"):
        before = check_detached_work(cluster, before, heads=2)
    cluster.lose_head()
    cluster.start_head("--num-cpus=0", ours=False)
    check_detached_work(cluster, before, heads=3)

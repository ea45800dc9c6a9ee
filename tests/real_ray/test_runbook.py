"""The pages of docs/runbook.md, followed on one real cluster with their commands alone."""

import json
import re

import pytest
import ray
from ray.util.placement_group import placement_group

from benchmarks.harness.redis_server import RedisServer
from tests.real_ray.actors import Counter
from tests.real_ray.harness import StartedCluster, kept, sandbox_for, wait_until
from tests.real_ray.recovery import steps


@pytest.fixture(scope="module")
def cluster(request):
    sandbox = sandbox_for(request)
    with RedisServer(sandbox.home / "redis") as redis:
        sandbox.environment["RAY_REDIS_ADDRESS"] = redis.address
        sandbox.environment["GCS_SERVER_MEMORY_BUDGET"] = "128MiB"
        cluster = StartedCluster(sandbox)
        cluster.redis = redis
        cluster.start_head("--num-cpus=2", "--num-gpus=2")
        yield cluster


def gcs(cluster, *words, check=True):
    return cluster.sandbox.run("gcs", *words, check=check).stdout


def job_id():
    return ray.get_runtime_context().get_job_id()


def error_of(action):
    with pytest.raises(Exception) as caught:
        action()
    return str(caught.value)


@pytest.mark.slow
def test_a_job_misbehaves(cluster):
    def hoard():
        store = ray.experimental.internal_kv._internal_kv_put
        kept().actor = Counter.options(num_gpus=1).remote()
        ray.get(
            kept().actor.call.remote(
                lambda: [store(f"w{n}", bytes(50_000), namespace="cache") for n in range(100)]
            )
        )
        for number in range(100):
            store(f"d{number}", bytes(50_000), namespace="cache")
        kept().detached = Counter.options(lifetime="detached").remote()
        kept().group = placement_group([{"GPU": 1}], lifetime="detached")
        assert kept().group.wait(60)
        return job_id()

    def wait_for_a_gpu():
        kept().waiting = Counter.options(num_gpus=1).remote()
        kept().task = ray.remote(num_gpus=1)(lambda: 0).remote()
        return kept().waiting._actor_id.hex(), kept().task.task_id().hex()

    with cluster.driver() as hog, cluster.driver() as other:
        job = hog.call(hoard)
        assert re.search(
            rf"Largest +job {job} .* holds 9.5 MiB in kv:cache", gcs(cluster, "memory")
        )
        assert "2 GPU" in gcs(cluster, "why", job)
        for subject in other.call(wait_for_a_gpu):
            wait_until(
                lambda s=subject: f"Job {job} " in gcs(cluster, "why", s, check=False),
                "it names the job",
            )

        gcs(cluster, "quota", "set", "--job", job, "--actors", 0, "--groups", 0, "--bytes", 0)
        assert f"The quota of job {job}" in hog.call(
            error_of, lambda: ray.get(Counter.remote().value.remote())
        )
        assert "would remove 2 actor(s), 1 group(s)" in gcs(cluster, "evict", job, "--detached")
        gcs(cluster, "evict", job, "--detached", "--yes")

        assert "an operator evicted its job" in hog.call(
            error_of, lambda: ray.get(kept().actor.value.remote())
        )
        assert other.call(lambda: ray.get([kept().waiting.value.remote(), kept().task])) == [0, 0]
        assert "0 KV entries" in gcs(cluster, "list", "kv", "--job", job)


@pytest.mark.slow
def test_work_waits_for_a_resource_quota(cluster):
    def start_two():
        kept().actors = [Counter.options(num_gpus=1).remote()]
        ray.get(kept().actors[0].value.remote())  # Of two at once, either may get the GPU.
        kept().actors.append(Counter.options(num_gpus=1).remote())
        return kept().actors[1]._actor_id.hex()

    def end_the_first():
        ray.kill(kept().actors[0])
        return ray.get(kept().actors[1].increment.remote(), timeout=60)

    gcs(cluster, "quota", "set", "--namespace", "research", "--resources", '{"GPU": 1}')
    with cluster.driver(namespace="research") as driver:
        assert "It waits for a quota" in gcs(cluster, "why", driver.call(start_two))
        assert driver.call(end_the_first) == 1


@pytest.mark.slow
def test_the_budget_is_full(cluster):
    def fill():
        kept().groups = []
        while True:
            kept().groups.append(
                placement_group([{"none": 1}], name=f"{len(kept().groups)}" * 50_000)
            )

    with cluster.driver() as large:
        assert "refuses new work" in large.call(error_of, fill)
        assert "REFUSING" in gcs(cluster, "status")
        assert re.search(rf"Largest +job {large.call(job_id)}", gcs(cluster, "memory"))
        with cluster.driver() as small:
            small.call(steps.use_a_new_actor)

        gcs(cluster, "settings", "set", "MEMORY_BUDGET", "1GiB")

        assert "REFUSING" not in gcs(cluster, "status")
        large.call(steps.use_a_new_actor)


@pytest.mark.slow
def test_redis_is_down_and_then_an_upgrade_and_the_head_dies_and_a_roll_back(cluster):
    home = cluster.sandbox.home
    with cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)
        job = driver.call(job_id)

        cluster.redis.close()
        wait_until(lambda: "UNREACHABLE" in gcs(cluster, "status"), "the outage shows")
        gcs(cluster, "backup", home / "backup")
        cluster.redis.start()
        wait_until(lambda: "0 B waiting\n" in gcs(cluster, "status"), "Redis has caught up")

        assert "serves as process" in gcs(cluster, "restart")
        driver.call(steps.use_a_new_actor)
        assert driver.call(steps.describe_detached_work) == before

    cluster.sandbox.kill(cluster.head)
    assert "run `gcs inspect`" in gcs(cluster, "status", check=False)
    found = json.loads(gcs(cluster, "inspect", cluster.head_folder, "--json"))
    assert {"refusal", "act", "restart"} <= {note["kind"] for note in found["notes"]}
    assert "detached actor(s)" in gcs(cluster, "why", job, "--from", cluster.head_folder)

    cluster.start_head("--num-cpus=2")
    assert "namespace research" in gcs(cluster, "quota")
    cluster.sandbox.kill(cluster.head)
    cluster.start_head("--num-cpus=2", ours=False)
    assert "is not lean-gcs" in gcs(cluster, "status", check=False)
    with cluster.driver() as driver:
        assert driver.call(lambda: ray.get(ray.get_actor("kept").value.remote())) is not None

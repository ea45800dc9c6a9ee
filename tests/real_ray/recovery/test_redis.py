"""A running cluster through an outage of Redis, and from Ray's server to ours and back."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
import ray
from ray._common.tls_utils import generate_self_signed_tls_certs
from ray.experimental import internal_kv
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from benchmarks.harness.redis_server import RedisServer, free_port
from tests.real_ray.actors import Counter, actor_record, death_reason, wait_for_actor_state
from tests.real_ray.harness import (
    QUICK_HEALTH_CHECKS,
    RayCluster,
    StartedCluster,
    is_running,
    kept,
    wait_until,
)
from tests.real_ray.recovery import steps

OUTAGE_S = 10
NAMES = ["first", "second", "third"]


def begin_creating_named_actors():
    pool = ThreadPoolExecutor()
    kept().creations = [pool.submit(Counter.options(name=name).remote) for name in NAMES]


def check_reads_during_the_outage():
    assert internal_kv._internal_kv_get(b"kept", namespace=b"tests") == b"value"
    assert [node["Alive"] for node in ray.nodes()] == [True]
    assert not any(creation.done() for creation in kept().creations)


def use_the_named_actors():
    kept().actors = [creation.result(60) for creation in kept().creations]
    return ray.get([ray.get_actor(name).increment.remote() for name in NAMES], timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_the_same_server_finishes_actors_that_were_created_while_redis_was_down(
    sandbox, redis, outage
):
    begin, end = (redis.stop, redis.start) if outage == "stopped" else (redis.freeze, redis.thaw)
    cluster = RayCluster(sandbox, system_config=QUICK_HEALTH_CHECKS, num_cpus=1)
    with cluster.serving("RegisterActor"), cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)
        begin()
        driver.call(begin_creating_named_actors)
        time.sleep(OUTAGE_S)
        driver.call(check_reads_during_the_outage)
        end()
        assert driver.call(use_the_named_actors) == [1, 1, 1]
        assert driver.call(steps.describe_detached_work) == before
        assert redis.client.hlen("RAYdefault@ACTOR") == 1 + len(NAMES)


@pytest.mark.slow
def test_ray_hands_us_a_user_a_password_and_tls(sandbox):
    cert, key, port = sandbox.home / "cert", sandbox.home / "key", free_port()
    for path, text in zip((cert, key), generate_self_signed_tls_certs(), strict=True):
        path.write_text(text)
    config = [f"tls-port {port}", f"tls-cert-file {cert}", f"tls-key-file {key}"]
    config += [f"tls-ca-cert-file {cert}", "user ray on >correct-horse ~* +@all"]
    sandbox.environment |= {
        "RAY_REDIS_ADDRESS": f"rediss://127.0.0.1:{port}",
        "RAY_REDIS_CA_CERT": str(cert),
        "RAY_REDIS_CLIENT_CERT": str(cert),
        "RAY_REDIS_CLIENT_KEY": str(key),
    }
    with RedisServer(sandbox.home / "redis", *config, password="another") as redis:
        cluster = StartedCluster(sandbox)
        cluster.start_head("--redis-username=ray", "--redis-password=correct-horse", "--num-cpus=1")
        with cluster.serving("CreateActor"), cluster.driver() as driver:
            driver.call(steps.use_a_new_actor)
        assert redis.client.hlen("RAYdefault@ACTOR") == 1
    log = (cluster.head_folder / "session_latest/logs/gcs_server.out").read_text()
    assert "correct-horse" not in log


def leave_some_of_everything():
    """Live and dead actors and groups, as whichever server is running writes them."""
    live, killed, dropped = Counter.remote(5), Counter.remote(), Counter.remote()
    ray.get([actor.value.remote() for actor in (live, killed, dropped)])
    dead_ids = killed._actor_id.hex(), dropped._actor_id.hex()
    ray.kill(killed)
    del dropped
    for actor_id in dead_ids:
        wait_for_actor_state(actor_id, "DEAD")
    removed, pending = placement_group([{"CPU": 1}]), placement_group([{"CPU": 50}])
    assert removed.wait(60)
    remove_placement_group(removed)
    kept().__dict__.setdefault("left", []).append((live, dead_ids, removed, pending))


def check_what_was_left():
    for live, (killed_id, dropped_id), removed, pending in kept().left:
        assert ray.get(live.value.remote()) == 5
        assert actor_record(live._actor_id.hex())["State"] == "ALIVE"
        assert death_reason(killed_id) == "RAY_KILL"
        assert actor_record(dropped_id)["State"] == "DEAD"
        assert placement_group_table(removed)["state"] == "REMOVED"
        assert placement_group_table(pending)["state"] == "PENDING"


@pytest.mark.slow
@pytest.mark.parametrize("elected", ["0", "1"])
def test_a_running_cluster_moves_from_rays_server_to_ours_and_back(sandbox, redis, elected):
    cluster = StartedCluster(sandbox)
    cluster.start_head("--num-cpus=2", ours=False)
    rays_server = psutil.Process(int(cluster.kv_get(b"gcs_pid")))
    rays_binary, *flags = rays_server.cmdline()

    def replace(process, *command):
        pid = int(cluster.kv_get(b"gcs_pid"))
        process.kill()
        wait_until(lambda: not is_running(pid), "the old server is gone")
        started = sandbox.start(*command, *flags)
        wait_until(lambda: serving_pid() not in (None, pid), "the new server is up")
        return started

    def serving_pid():
        try:
            return int(cluster.kv_get(b"gcs_pid"))
        except grpc.RpcError as error:  # At its election, a server tells its callers to ask again.
            assert error.code() == grpc.StatusCode.UNAVAILABLE
            return None

    def check_and_add(before):
        assert driver.call(steps.describe_detached_work) == before
        driver.call(check_what_was_left)
        driver.call(leave_some_of_everything)
        assert driver.call(lambda: steps.kill_and_await_restart(ray.get_actor("kept"))) == 100
        return driver.call(steps.describe_detached_work)

    with cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)
        driver.call(leave_some_of_everything)
        ours = replace(
            rays_server, "env", f"RAY_ENABLE_GCS_LEADER_ELECTION={elected}", "gcs_server"
        )
        with cluster.serving("CreateActor", "CreatePlacementGroup"):
            before = check_and_add(before)
        assert "records_set_aside" not in cluster.status()["counters"]
        back = replace(ours, rays_binary)
        check_and_add(before)
        assert int(cluster.kv_get(b"gcs_pid")) == back.pid

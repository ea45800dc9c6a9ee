"""kill -9 of the server, which its supervisor brings back under each way of starting Ray."""

import itertools
import os
import threading

import pytest
import ray
from ray.experimental import internal_kv
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group
from ray.util.state import list_actors

from benchmarks.harness.redis_server import free_port
from tests.real_ray.actors import Counter, wait_for_group_state
from tests.real_ray.harness import (
    Cluster,
    RayCluster,
    RemotePython,
    StartedCluster,
    kept,
    wait_until,
)
from tests.real_ray.recovery import steps


@ray.remote
class SlowStarter:
    def __init__(self, folder):
        with open(folder / "constructions", "a") as file:
            print(os.getpid(), file=file)
        wait_until((folder / "go").exists, "the constructor may return", timeout_s=120)

    def pid(self):
        return os.getpid()


def init_ray():
    options = {"num_cpus": 2, "object_store_memory": 100 << 20, "namespace": "tests"}
    return ray.init(**options, include_dashboard=True, dashboard_port=0)["gcs_address"]


def begin_work(folder):
    state = kept()
    state.owned = Counter.options(max_restarts=1).remote(7)
    ray.get(state.owned.increment.remote())
    before = steps.leave_detached_work()
    state.blocker = placement_group([{"CPU": 1}])
    assert state.blocker.wait(60)
    state.pending = placement_group([{"CPU": 1}])
    state.starter = SlowStarter.remote(folder)
    wait_until((folder / "constructions").exists, "the constructor runs")
    state.written, state.stop = [], threading.Event()
    state.writer = threading.Thread(target=keep_writing, args=(state.written, state.stop))
    state.writer.start()
    wait_until(lambda: len(state.written) > 20, "writes are under way")
    return before


def keep_writing(written, stop):
    for number in itertools.count():
        internal_kv._internal_kv_put(b"%d" % number, b"x", namespace=b"stream")
        written.append(b"%d" % number)
        if stop.wait(0.001):
            return


def check_work(folder):
    state = kept()
    so_far = len(state.written)
    wait_until(lambda: len(state.written) > so_far + 1, "writes go on")
    state.stop.set()
    state.writer.join()
    assert set(internal_kv._internal_kv_list(b"", namespace=b"stream")) == set(state.written)

    (folder / "go").touch()
    pid = ray.get(state.starter.pid.remote(), timeout=60)
    assert (folder / "constructions").read_text().split() == [str(pid)]

    assert placement_group_table(state.pending)["state"] == "PENDING"
    remove_placement_group(state.blocker)
    wait_for_group_state(state.pending, "CREATED")
    remove_placement_group(state.pending)
    assert ray.get(ray.remote(lambda: "ran").remote(), timeout=60) == "ran"

    assert ray.get(state.owned.value.remote()) == 8
    assert steps.kill_and_await_restart(state.owned) == 7


def print_and_report_an_error():
    def speak():
        print("printed after the crash")
        worker = ray._private.worker.global_worker
        ray._private.utils.push_error_to_driver(worker, "test", "reported after the crash")

    kept().newcomer = Counter.options(name="newcomer").remote()
    ray.get(kept().newcomer.call.remote(speak))


def await_newcomer_in_dashboard():
    import requests  # Only the dashboard's own view depends on its subscription.
    from ray._private.authentication.http_token_authentication import (
        get_auth_headers_if_auth_enabled,
    )

    url = f"http://{ray._private.worker.get_dashboard_url()}/logical/actors"
    session = requests.Session()
    session.trust_env = False

    def states():
        actors = session.get(url, headers=get_auth_headers_if_auth_enabled({})).json()["data"]
        return [each["state"] for each in actors["actors"].values() if each["name"] == "newcomer"]

    wait_until(lambda: states() == ["ALIVE"], "the dashboard shows the new actor")
    assert len(list_actors(filters=[("name", "=", "newcomer")])) == 1


@pytest.mark.parametrize(
    "store",
    ["default", *(pytest.param(each, marks=pytest.mark.slow) for each in ("durable", "redis"))],
    indirect=True,
)
def test_under_ray_init_work_carries_on_through_a_crash(sandbox, store):
    folder = sandbox.home
    with RemotePython(sandbox, launcher=("gcs", "run", "--")) as driver:
        cluster = Cluster(sandbox, driver.call(init_ray))
        assert cluster.status()["store"]["durable"] == (store == "durable")
        assert ("redis_buffer" in cluster.status()["accounts"]) == (store == "redis")
        before = driver.call(begin_work, folder)

        cluster.crash_server()

        with cluster.serving("CreateActor"):
            assert driver.call(steps.describe_detached_work) == before
            driver.call(check_work, folder)
            driver.call(print_and_report_an_error)
            for text in ("printed after the crash", "reported after the crash"):
                wait_until(lambda t=text: t in driver.output, f"the driver shows {text!r}")
            driver.call(await_newcomer_in_dashboard)
        assert (sandbox.logs / "gcs_server.err").read_text() == ""
        assert "Traceback" not in (sandbox.logs / "gcs_server.out").read_text()


@pytest.mark.parametrize(
    "options",
    [pytest.param([], id="daemon"), pytest.param(["--block"], id="block")],
)
@pytest.mark.slow
def test_under_ray_start_a_killed_server_comes_back(sandbox, options):
    cluster = StartedCluster(sandbox)
    cluster.start_head("--num-cpus=1", *options)
    with cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)
        for _ in range(2):
            cluster.crash_server()
            driver.call(steps.use_a_new_actor)
    with cluster.driver() as driver:
        assert driver.call(steps.describe_detached_work) == before
    assert cluster.head.poll() == (None if options else 0)


@pytest.mark.slow
def test_a_server_on_a_copy_of_a_backup_harms_nothing_in_the_live_cluster(sandbox):
    cluster = RayCluster(sandbox, num_cpus=1)
    copy = sandbox.home / "backup"
    sandbox.run("gcs", "backup", copy, f"--address={cluster.address}")
    with cluster.serving("CreateActor"), cluster.driver() as driver:
        before = driver.call(steps.leave_detached_work)

        stray = Cluster(sandbox, f"127.0.0.1:{(port := free_port())}")
        sandbox.start("gcs", "serve", f"--storage-path={copy}", f"--port={port}")
        wait_until(lambda: stray.server() and stray.status()["uptime_seconds"] > 3, "it has run")

        assert driver.call(steps.describe_detached_work) == before

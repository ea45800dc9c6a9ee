"""One cluster on Redis, with tokens, through a crash. Each test builds on the one before."""

import json
from functools import partial

import pytest
import ray
from ray.util import state
from ray.util.placement_group import placement_group, remove_placement_group

from benchmarks.harness.redis_server import RedisServer, free_port
from tests.real_ray.actors import (
    Counter,
    actor_record,
    bundle_nodes,
    death_reason,
    in_bundle,
    wait_for_free_cpus,
    wait_for_group_state,
)
from tests.real_ray.harness import QUICK_HEALTH_CHECKS, RayCluster, kept, sandbox_for, wait_until
from tests.real_ray.recovery import steps
from tests.real_ray.tools.test_dashboard import head_metrics_url, sum_by_state
from tests.real_ray.tools.web import fetch_json

_SIZE = 1 << 20  # Large enough to stay in its producer's object store.


@pytest.fixture(scope="module")
def cluster(request):
    sandbox = sandbox_for(request)
    config = {**QUICK_HEALTH_CHECKS, "metrics_report_interval_ms": 1000}
    config["health_check_timeout_ms"] = 30_000  # A killed raylet fails its checks at once.
    with RedisServer(sandbox.home / "redis") as redis:
        sandbox.environment |= {"RAY_AUTH_MODE": "token", "RAY_REDIS_ADDRESS": redis.address}
        head = {"num_cpus": 2, "labels": {"zone": "a"}, "include_dashboard": True}
        head["dashboard_agent_listen_port"] = free_port()  # Before 2.54, a job cannot find a 0.
        cluster = RayCluster(sandbox, system_config=config, **head)
        cluster.second = cluster.add_node(num_cpus=2, labels={"zone": "b"})
        sandbox.environment["RAY_ADDRESS"] = cluster.address
        yield cluster


def run_gcs(cluster, *arguments):
    return cluster.sandbox.run("gcs", *arguments).stdout


def test_tasks_and_actors_follow_labels_and_print_to_their_driver(cluster, driver):
    def work():
        where = ray.remote(lambda: ray.get_runtime_context().get_node_id())
        kept().actor = Counter.options(label_selector={"zone": "b"}, max_restarts=2).remote(7)
        ray.get(kept().actor.call.remote(lambda: print("a line from zone b")))
        task = where.options(label_selector={"zone": "!a"}).remote()
        return ray.get([task, kept().actor.node_id.remote()], timeout=60)

    with cluster.serving("CreateActor"):
        assert driver.call(work) == [cluster.second.id] * 2
        assert driver.call(lambda: steps.kill_and_await_restart(kept().actor)) == 7
    wait_until(lambda: "a line from zone b" in driver.output, "the driver shows the line")


def test_a_group_follows_its_labels_and_its_removal_frees_every_bundle(cluster, driver):
    def work():
        selectors = [{"zone": "b"}, {"zone": "b"}, {"zone": "a"}]
        group = placement_group([{"CPU": 1}] * 3, bundle_label_selector=selectors)
        ray.get(group.ready(), timeout=60)
        member = Counter.options(num_cpus=1, scheduling_strategy=in_bundle(group, 1)).remote()
        nodes = [*bundle_nodes(group), ray.get(member.node_id.remote())]
        remove_placement_group(group)
        assert death_reason(member._actor_id.hex())
        wait_for_free_cpus()
        return nodes

    with cluster.serving("CreatePlacementGroup", "RemovePlacementGroup"):
        second = cluster.second.id
        assert driver.call(work) == [second, second, cluster.head.id, second]


def test_work_carries_on_through_a_crash(cluster, driver):
    def leave_a_waiting_group():
        kept().blocker = placement_group([{"CPU": 3 / 2}, {"CPU": 1}])
        assert kept().blocker.wait(60)
        kept().waiting = placement_group([{"CPU": 2}])

    def go_on():
        assert ray.get(kept().actor.increment.remote()) == 8
        assert steps.kill_and_await_restart(kept().actor) == 7
        remove_placement_group(kept().blocker)
        wait_for_group_state(kept().waiting, "CREATED")
        remove_placement_group(kept().waiting)
        ray.get(Counter.remote().call.remote(lambda: print("printed after the crash")))

    before = driver.call(steps.leave_detached_work)
    driver.call(leave_a_waiting_group)
    assert "redis_buffer" in cluster.status()["accounts"]

    cluster.crash_server()

    with cluster.serving("CreateActor"):
        assert driver.call(steps.describe_detached_work) == before
        driver.call(go_on)
    wait_until(lambda: "printed after the crash" in driver.output, "the driver shows the line")


def test_the_state_api_and_the_dashboard_list_what_there_is(cluster, driver):
    def check():
        (actor,) = state.list_actors(filters=[("name", "=", "kept")])
        (group,) = state.list_placement_groups(filters=[("name", "=", "kept")])
        assert (actor.state, group.state) == ("ALIVE", "CREATED")
        assert [node.state for node in state.list_nodes()] == ["ALIVE"] * 2
        assert actor.pid in [worker.pid for worker in state.list_workers()]
        ray.get(ray.remote(lambda: None).options(name="listed").remote())
        filters = [("name", "=", "listed"), ("state", "=", "FINISHED")]
        wait_until(lambda: state.list_tasks(filters=filters), "the task is listed")
        return actor.actor_id

    def shown():
        return fetch_json(cluster, "/logical/actors")["data"]["actors"].get(actor_id, {})

    with cluster.serving("GetAllActorInfo", "GetAllPlacementGroup", "GetTaskEvents"):
        actor_id = driver.call(check)
    wait_until(lambda: shown().get("state") == "ALIVE", "the dashboard shows the actor")


def test_a_submitted_job_runs(cluster, driver, tmp_path):
    (tmp_path / "job.py").write_text("import ray\nray.init()\nprint('the answer is', 6 * 7)\n")
    submit = ("ray", "job", "submit", "--submission-id=answer", f"--working-dir={tmp_path}")
    with cluster.serving("PinRuntimeEnvURI", "AddJob"):
        # With tokens, Ray 2.52's dashboard cannot follow a job's log.
        cluster.sandbox.run(*submit, "--no-wait", "--", "python", "job.py")
        wait_until(
            lambda: driver.call(lambda: state.get_job("answer").status) == "SUCCEEDED", "it ends"
        )
    assert "the answer is 42" in cluster.sandbox.run("ray", "job", "logs", "answer").stdout


def test_the_metrics_agent_gets_our_metrics(cluster, driver):
    scrape = partial(sum_by_state, driver.call(head_metrics_url), cluster.sandbox.token)
    wanted = {"Source": "gcs", "Version": ray.__version__}
    wait_until(lambda: scrape("ray_actors", **wanted).get("ALIVE"), "the actors are counted")
    wait_until(lambda: scrape("ray_placement_groups").get("CREATED") == 1, "the group is counted")


def test_our_commands(cluster, driver):
    def start_waiting():
        kept().homeless = Counter.options(label_selector={"zone": "z"}).remote()
        return kept().homeless._actor_id.hex()

    actor_id = driver.call(start_waiting)
    assert json.loads(run_gcs(cluster, "status", "--json"))["pid"] == cluster.server().pid
    assert driver.call(lambda: ray.get_runtime_context().get_job_id()) in run_gcs(cluster, "memory")
    wait_until(lambda: "zone" in run_gcs(cluster, "why", actor_id), "it names the label")
    assert "GcsSubscriberPoll" in run_gcs(cluster, "profile", "tasks")
    assert json.loads(run_gcs(cluster, "rebalance", "--json"))["moves"] == []
    run_gcs(cluster, "backup", cluster.sandbox.home / "backup")
    assert list((cluster.sandbox.home / "backup").iterdir())
    cluster.sandbox.run("ray", "health-check", f"--address={cluster.address}")


def test_a_lost_object_brings_its_finished_actor_back(cluster, driver):
    def produce():
        options = {"label_selector": {"zone": "b"}, "max_restarts": -1, "max_task_retries": -1}
        producer = Counter.options(**options).remote()
        actor_id = producer._actor_id.hex()
        kept().product = producer.call.remote(lambda: b"x" * _SIZE)
        ray.wait([kept().product], fetch_local=False)
        del producer
        assert death_reason(actor_id) == "OUT_OF_SCOPE"
        return actor_id

    def consume(actor_id):
        assert ray.get(kept().product, timeout=90) == b"x" * _SIZE
        return actor_record(actor_id)["NumRestarts"]

    with cluster.serving("RestartActorForLineageReconstruction"):
        actor_id = driver.call(produce)
        cluster.kill_node(cluster.second)
        wait_until(lambda: cluster.second.id in driver.output, "the driver is told of the death")
        cluster.add_node(num_cpus=2, labels={"zone": "b"})
        assert driver.call(consume, actor_id) == 1


def test_the_server_has_logged_no_error(cluster):
    assert (cluster.sandbox.logs / "gcs_server.err").read_text() == ""
    assert "Traceback" not in (cluster.sandbox.logs / "gcs_server.out").read_text()

"""Fair queueing, preemption and rebalancing on real raylets. Tests bring their own resources."""

import json
import os
import time
from pathlib import Path

import psutil
import pytest
import ray
from ray.exceptions import ActorDiedError, WorkerCrashedError
from ray.job_config import JobConfig
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from tests.real_ray.actors import (
    Counter,
    actor_record,
    bundle_nodes,
    in_bundle,
    wait_for_actor_state,
    wait_for_free_cpus,
    wait_for_group_state,
)
from tests.real_ray.harness import (
    QUICK_HEALTH_CHECKS,
    RayCluster,
    in_driver,
    kept,
    sandbox_for,
    wait_until,
)


@pytest.fixture(scope="module")
def cluster(request):
    """Preemption is on. Groups of one priority queue as they do with it off."""
    return RayCluster(
        sandbox_for(request),
        settings={"PREEMPTION": "true", "GROUP_HOLD": "10s"},
        system_config=QUICK_HEALTH_CHECKS,
        num_cpus=4,
        resources={"unit": 1, "scarce": 1, "seat": 4, "spare": 1},
    )


def state(group):
    return placement_group_table(group)["state"]


def job(cluster, **metadata):
    return cluster.driver(
        job_config=JobConfig(metadata={f"gcs.{k}": v for k, v in metadata.items()})
    )


def gcs(cluster, *arguments):
    return cluster.sandbox.run("gcs", *arguments, "--address", cluster.address).stdout


@in_driver("CreatePlacementGroup")
def test_groups_are_served_in_order_of_arrival():
    groups = []
    for _ in range(10):
        groups.append(placement_group([{"unit": 1}]))
        time.sleep(0.3)
    for index, group in enumerate(groups):
        assert group.wait(30)
        assert all(state(later) == "PENDING" for later in groups[index + 1 :])
        remove_placement_group(group)


@in_driver("CreatePlacementGroup")
def test_a_large_group_is_placed_while_small_ones_keep_coming():
    wait_for_free_cpus()
    small = [placement_group([{"CPU": 1}]) for _ in range(3)]
    assert all(group.wait(30) for group in small)
    large = placement_group([{"CPU": 4}])
    for _ in range(3):
        small.append(placement_group([{"CPU": 1}]))
        time.sleep(0.3)
        remove_placement_group(small.pop(0))
    assert large.wait(30)
    assert [state(group) for group in small] == ["PENDING"] * 3
    for group in (large, *small):
        remove_placement_group(group)


def test_a_group_that_cannot_be_mended_blocks_no_other(cluster, driver):
    def fill_the_replacement():
        kept().filler = placement_group([{"scarce": 1}])
        assert kept().filler.wait(30)

    def place():
        kept().broken = placement_group([{"scarce": 1}])
        assert kept().broken.wait(30)

    def place_another():
        wait_for_group_state(kept().broken, "RESCHEDULING")
        other = placement_group([{"spare": 1}])
        assert other.wait(30)
        assert state(kept().broken) == "RESCHEDULING"
        for group in (other, kept().broken, kept().filler):
            remove_placement_group(group)

    driver.call(fill_the_replacement)
    node = cluster.add_node(num_cpus=0, resources={"scarce": 1})
    driver.call(place)
    cluster.kill_node(node)
    driver.call(place_another)


def deadlock(cluster, driver):
    """Two groups that each need an a and a b. The older loses its a, the younger its b."""

    def place():
        group = placement_group(
            [{"slot": 1}] * 2, bundle_label_selector=[{"side": s} for s in "ab"]
        )
        assert group.wait(30)
        kept().crossed = [*getattr(kept(), "crossed", []), group]
        return group.id.hex()

    nodes, group_ids = [], []
    for _ in range(2):
        options = {"num_cpus": 0, "resources": {"slot": 1}}
        nodes.append([cluster.add_node(labels={"side": side}, **options) for side in "ab"])
        group_ids.append(driver.call(place))
    cluster.kill_node(nodes[0][0])
    cluster.kill_node(nodes[1][1])
    return group_ids, [nodes[1][0], nodes[0][1]]


@pytest.mark.slow
def test_the_older_group_of_a_deadlock_takes_the_other_bundle(cluster, driver):
    _, survivors = deadlock(cluster, driver)
    survivor_ids = [node.id for node in survivors]

    def check():
        older, younger = kept().crossed
        wait_until(lambda: bundle_nodes(older) == survivor_ids, "the older group has both nodes")
        wait_for_group_state(older, "CREATED")
        assert (state(younger), bundle_nodes(younger)) == ("RESCHEDULING", ["", ""])
        remove_placement_group(younger)
        remove_placement_group(older)

    driver.call(check)
    wait_until(lambda: "was in a deadlock with it" in driver.output, "the driver is told why")
    for node in survivors:
        cluster.kill_node(node)


def test_a_higher_priority_evicts_and_the_victim_returns_with_its_actors(cluster):
    started = str(cluster.sandbox.home / "task-started")

    def start_victim():
        kept().group = group = placement_group([{"CPU": 2}] * 2)
        kept().hardy, kept().frail = actors = [
            Counter.options(
                num_cpus=1, max_restarts=restarts, scheduling_strategy=in_bundle(group, 0)
            ).remote()
            for restarts in (1, 0)
        ]
        assert ray.get([actor.increment.remote() for actor in actors]) == [1, 1]
        kept().task = ray.remote(max_retries=0, scheduling_strategy=in_bundle(group, 1))(
            lambda: Path(started).touch() or time.sleep(600)
        ).remote()
        wait_until(Path(started).exists, "the task runs")

    def start_urgent():
        group = placement_group([{"CPU": 1}])
        task = ray.remote(scheduling_strategy=in_bundle(group, 0))(lambda: "ran")
        assert ray.get(task.remote(), timeout=60) == "ran"

    def check_evicted():
        assert (state(kept().group), bundle_nodes(kept().group)) == ("RESCHEDULING", ["", ""])
        wait_for_actor_state(kept().hardy._actor_id.hex(), "RESTARTING")
        with pytest.raises(ActorDiedError, match="was evicted for"):
            ray.get(kept().frail.value.remote())
        with pytest.raises(WorkerCrashedError):
            ray.get(kept().task, timeout=60)

    def check_returned():
        actor = kept().hardy
        wait_for_actor_state(actor._actor_id.hex(), "ALIVE")
        assert ray.get(actor.increment.remote()) == 1
        ray.kill(actor, no_restart=False)  # Its one restart is still there.
        restarted = ("ALIVE", 2)
        wait_until(lambda: progress(actor) == restarted, "the actor has restarted again")

    with job(cluster, priority="low") as victim:
        victim.call(start_victim)
        with job(cluster, priority="5") as urgent:
            urgent.call(start_urgent)
            victim.call(check_evicted)
        victim.call(check_returned)
        for words in ("'low', which is not a number", "priority 5 against its 0"):
            wait_until(lambda words=words: words in victim.output, f"the driver is told {words}")


@ray.remote(max_restarts=2, num_cpus=0, resources={"seat": 1})
class Fragile:
    """Only its first constructor does not crash."""

    def __init__(self, runs):
        with runs.open("a") as file:
            file.write("run\n")
        if len(runs.read_text().split()) > 1:
            os._exit(1)


def runs_until_dead(actor, runs):
    wait_for_actor_state(actor._actor_id.hex(), "DEAD")
    return len(runs.read_text().split())


@pytest.mark.slow
def test_an_eviction_gives_a_crashing_constructor_one_run_more(cluster, tmp_path):
    def start_victim():
        kept().group = group = placement_group([{"seat": 4}])
        kept().actor = Fragile.options(scheduling_strategy=in_bundle(group, 0)).remote(runs)
        ray.get(kept().actor.__ray_ready__.remote())

    runs = tmp_path / "runs"
    with job(cluster) as victim:
        victim.call(start_victim)
        with job(cluster, priority="5") as urgent:
            assert urgent.call(lambda: placement_group([{"seat": 1}]).wait(30))
        assert victim.call(lambda: runs_until_dead(kept().actor, runs)) == 4


@pytest.mark.slow
def test_a_move_gives_a_crashing_constructor_one_run_more(cluster, tmp_path):
    def start():
        kept().actor = Fragile.remote(runs)
        fixed = [Counter.options(num_cpus=0, resources={"seat": 1}).remote() for _ in range(3)]
        ray.get([each.__ray_ready__.remote() for each in (kept().actor, *fixed)])
        kept().fixed = fixed

    runs = tmp_path / "runs"
    with job(cluster, rebalance="true") as driver:
        driver.call(start)
        node = cluster.add_node(num_cpus=0, resources={"seat": 4})
        wait_until(lambda: "by spread: 1" in gcs(cluster, "rebalance"), "a move is planned")
        cluster.sandbox.run(
            "gcs", "rebalance", "--apply", "--address", cluster.address, check=False
        )
        assert driver.call(lambda: runs_until_dead(kept().actor, runs)) == 4
        cluster.kill_node(node)


def progress(actor):
    record = actor_record(actor._actor_id.hex())
    return record["State"], record["NumRestarts"]


@pytest.mark.slow
def test_rebalance_spreads_actors_and_compacts_them_again(cluster):
    def start():
        options = {"num_cpus": 0, "resources": {"seat": 1}}
        kept().actors = [Counter.options(max_restarts=n, **options).remote() for n in (0, 1, 1, 1)]
        ray.get([actor.increment.remote() for actor in kept().actors])

    def look():
        return sorted(ray.get([a.node_id.remote() for a in kept().actors], timeout=60))

    def rebalance(*options):
        return json.loads(gcs(cluster, "rebalance", "--json", *options))["moves"]

    with job(cluster, rebalance="true") as driver:
        driver.call(start)
        head, node = cluster.head, cluster.add_node(num_cpus=0, resources={"seat": 4})
        printed = gcs(cluster, "rebalance")
        assert "by spread: 2" in printed and "loses its state" in printed
        assert driver.call(look) == [head.id] * 4
        assert [move["outcome"] for move in rebalance("--apply")] == ["moved"] * 2
        assert driver.call(look) == sorted([head.id, node.id] * 2)
        compact = ("--strategy", "compact", "--below", "0.6")
        wait_until(lambda: len(rebalance(*compact)) == 2, "the raylets have reported their load")
        assert [move["outcome"] for move in rebalance(*compact, "--apply")] == ["moved"] * 2
        assert driver.call(look) == [head.id] * 4
        # Two moves each did not use up their one restart.
        restarts = driver.call(lambda: sorted(progress(actor) for actor in kept().actors))
        assert restarts == [("ALIVE", 0), ("ALIVE", 0), ("ALIVE", 2), ("ALIVE", 2)]
        cluster.kill_node(node)


def test_a_worker_granted_while_the_server_is_down_is_given_back(cluster, driver):
    def queue_an_actor():
        options = {"num_cpus": 0, "resources": {"unit": 1}}
        kept().blocker = Counter.options(**options).remote()
        pid = ray.get(kept().blocker.pid.remote())
        kept().actor = Counter.options(**options).remote()
        wait_for_actor_state(kept().actor._actor_id.hex(), "PENDING_CREATION")
        return pid

    blocker = psutil.Process(driver.call(queue_an_actor))
    server, supervisor = cluster.server(), cluster.supervisor()
    time.sleep(
        0.5
    )  # For the lease request to arrive. Were it later, the test would only be easier.
    supervisor.suspend()
    server.kill()
    blocker.kill()
    time.sleep(3)  # Likewise, for the grant.
    supervisor.resume()
    assert driver.call(lambda: ray.get(kept().actor.increment.remote(), timeout=60)) == 1


@pytest.mark.slow
def test_by_default_gcs_why_names_a_deadlock_and_nothing_is_killed(sandbox):
    cluster = RayCluster(sandbox, system_config=QUICK_HEALTH_CHECKS, num_cpus=0)
    with cluster.driver() as driver:
        (older, younger), survivors = deadlock(cluster, driver)
        driver.call(lambda: [wait_for_group_state(each, "RESCHEDULING") for each in kept().crossed])
        assert f"deadlock with {younger}" in " ".join(gcs(cluster, "why", older).split())
        hosts = driver.call(lambda: [bundle_nodes(each) for each in kept().crossed])
        assert hosts == [["", survivors[1].id], [survivors[0].id, ""]]


@pytest.mark.slow
def test_by_default_a_large_group_is_placed_within_an_endless_stream(sandbox):
    def stream():
        small, placed_at, large = [], {}, None
        for tick in range(600):
            if tick == 30:
                large, asked_at = placement_group([{"CPU": 4}]), time.monotonic()
            if large and state(large) == "CREATED":
                return time.monotonic() - asked_at
            if tick % 3 == 0:
                small.append(placement_group([{"CPU": 1}]))
            for group in [each for each in small if state(each) == "CREATED"]:
                if tick - placed_at.setdefault(group.id, tick) >= 10:
                    small.remove(group)
                    remove_placement_group(group)
            time.sleep(0.1)
        raise AssertionError("The large group was overtaken for a minute")

    cluster = RayCluster(sandbox, num_cpus=4)
    with cluster.driver() as driver:
        print(f"Placed after {driver.call(stream):.1f} s")


@pytest.mark.slow
def test_ray_job_submit_sets_a_priority(sandbox):
    settings = {"PREEMPTION": "true"}
    cluster = RayCluster(sandbox, settings, num_cpus=1, include_dashboard=True)
    program = "import ray; assert ray.util.placement_group([{'CPU': 1}]).wait(30)"
    with cluster.driver() as driver:
        assert driver.call(lambda: placement_group([{"CPU": 1}]).wait(30))
        url = "http://" + cluster.kv_get(b"webui:url", b"dashboard").decode()
        options = ("--address", url, "--metadata-json", json.dumps({"gcs.priority": "7"}))
        sandbox.run("ray", "job", "submit", *options, "--", "python", "-c", program)
        wait_until(lambda: "priority 7 against its 0" in driver.output, "the victim is told")

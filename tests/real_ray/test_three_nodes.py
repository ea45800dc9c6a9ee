"""Placement and failures across raylets. Each test leaves three live nodes with their CPUs free."""

import time

import pytest
import ray
from ray.exceptions import ActorDiedError
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group

from tests.real_ray.actors import (
    Counter,
    actor_record,
    bundle_nodes,
    death_reason,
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

CPUS_PER_NODE = 2


@pytest.fixture(scope="module")
def cluster(request):
    cluster = RayCluster(
        sandbox_for(request),
        system_config=QUICK_HEALTH_CHECKS,
        num_cpus=CPUS_PER_NODE,
        labels={"zone": "a"},
    )
    cluster.nodes_by_zone = {"a": cluster.head}
    for zone in "bc":
        start_node(cluster, zone)
    return cluster


def start_node(cluster, zone):
    node = cluster.add_node(num_cpus=CPUS_PER_NODE, labels={"zone": zone})
    cluster.nodes_by_zone[zone] = node
    return node


def live_nodes_by_zone():
    return {node["Labels"]["zone"]: node["NodeID"] for node in ray.nodes() if node["Alive"]}


def place(cpus_per_bundle, strategy, **options):
    """The nodes that a new group is given, checked by running a task in each bundle."""
    wait_for_free_cpus()
    group = placement_group([{"CPU": cpus} for cpus in cpus_per_bundle], strategy, **options)
    assert group.wait(60)
    where = ray.remote(num_cpus=0.5)(lambda: ray.get_runtime_context().get_node_id())
    nodes = ray.get(
        [
            where.options(scheduling_strategy=in_bundle(group, index)).remote()
            for index in range(group.bundle_count)
        ]
    )
    assert nodes == bundle_nodes(group)
    remove_placement_group(group)
    wait_for_free_cpus()
    return nodes


def assert_infeasible(cpus_per_bundle, strategy, **options):
    group = placement_group([{"CPU": cpus} for cpus in cpus_per_bundle], strategy, **options)
    wait_until(
        lambda: placement_group_table(group)["stats"]["scheduling_state"] == "INFEASIBLE",
        "the group is found infeasible",
    )
    assert placement_group_table(group)["state"] == "PENDING"
    remove_placement_group(group)


@in_driver("CreatePlacementGroup")
def test_pack_uses_as_few_nodes_as_it_can():
    assert len(set(place([1, 1], "PACK"))) == 1
    assert len(set(place([1, 1, 1], "PACK"))) == 2


@in_driver("CreatePlacementGroup")
def test_strict_pack_uses_one_node_or_none():
    assert len(set(place([1, 0.5, 0.5], "STRICT_PACK"))) == 1
    assert_infeasible([1, 1, 1], "STRICT_PACK")


@in_driver("CreatePlacementGroup")
def test_spread_uses_every_node_and_then_shares():
    assert len(set(place([1, 1, 1], "SPREAD"))) == 3
    assert len(set(place([1, 1, 1, 1], "SPREAD"))) == 3


@in_driver("CreatePlacementGroup")
def test_strict_spread_never_shares_a_node():
    assert len(set(place([1, 1, 1], "STRICT_SPREAD"))) == 3
    assert_infeasible([1, 1, 1, 1], "STRICT_SPREAD")


@in_driver("CreatePlacementGroup")
def test_bundles_follow_their_label_selectors():
    nodes = live_nodes_by_zone()
    selectors = [{"zone": "c"}, {"zone": "!in(a,c)"}, {"zone": "in(a,z)"}]
    placed = place([1, 1, 1], "PACK", bundle_label_selector=selectors)
    assert placed == [nodes["c"], nodes["b"], nodes["a"]]
    assert_infeasible([1], "PACK", bundle_label_selector=[{"zone": "z"}])


@in_driver("CreateActor")
def test_actors_follow_their_label_selectors():
    nodes = live_nodes_by_zone()
    selectors = [{"zone": "b"}, {"zone": "!in(a,b)"}, {"ray.io/node-id": nodes["c"]}]
    actors = [Counter.options(label_selector=selector).remote() for selector in selectors]
    placed = ray.get([actor.node_id.remote() for actor in actors])
    assert placed == [nodes["b"], nodes["c"], nodes["c"]]


@pytest.mark.slow
def test_pausing_the_server_for_ten_seconds_kills_no_node(cluster, driver):
    def start():
        kept().actor = Counter.options(label_selector={"zone": "b"}).remote()
        assert ray.get(kept().actor.increment.remote()) == 1
        return live_nodes_by_zone()

    def work_again():
        assert ray.get(kept().actor.increment.remote()) == 2
        assert len(set(place([1, 1, 1], "STRICT_SPREAD"))) == 3
        del kept().actor
        return live_nodes_by_zone()

    with cluster.serving("CreatePlacementGroup"):
        nodes_before = driver.call(start)
        server = cluster.server()
        server.suspend()
        try:
            time.sleep(10)
        finally:
            server.resume()
        time.sleep(3)  # More health checks than it takes to declare a node dead.
        assert driver.call(live_nodes_by_zone) == nodes_before
        assert driver.call(work_again) == nodes_before


def test_a_killed_nodes_actors_restart_and_its_bundle_is_placed_again(cluster, driver):
    doomed = cluster.nodes_by_zone["c"]

    def populate():
        wait_for_free_cpus()
        kept().group = group = placement_group([{"CPU": 1}] * 3, "STRICT_SPREAD")
        assert group.wait(60)
        kept().members = [
            Counter.options(
                num_cpus=1,
                max_restarts=1,
                max_task_retries=-1,
                scheduling_strategy=in_bundle(group, index),
            ).remote()
            for index in range(3)
        ]
        kept().mortal = Counter.options(label_selector={"zone": "c"}).remote()
        # Owned from the doomed node, but running elsewhere.
        kept().orphan = ray.get(
            kept().mortal.call.remote(
                lambda: Counter.options(label_selector={"zone": "b"}, max_restarts=-1).remote()
            )
        )
        everyone = [*kept().members, kept().mortal, kept().orphan]
        assert ray.get([actor.increment.remote() for actor in everyone]) == [1] * 5
        return bundle_nodes(group)

    def see_the_loss(lost_index):
        assert death_reason(kept().mortal._actor_id.hex()) == "NODE_DIED"
        with pytest.raises(ActorDiedError, match="node"):
            ray.get(kept().mortal.increment.remote())
        assert death_reason(kept().orphan._actor_id.hex()) == "OWNER_DIED"
        assert sorted(live_nodes_by_zone()) == ["a", "b"]
        # Two nodes cannot hold three strictly spread bundles.
        wait_for_group_state(kept().group, "RESCHEDULING")
        wait_for_actor_state(kept().members[lost_index]._actor_id.hex(), "RESTARTING")

    def see_the_recovery():
        wait_for_group_state(kept().group, "CREATED")
        members, nodes = kept().members, bundle_nodes(kept().group)
        counts = ray.get([member.increment.remote() for member in members])
        assert ray.get([member.node_id.remote() for member in members]) == nodes
        restarts = [actor_record(member._actor_id.hex())["NumRestarts"] for member in members]
        del kept().members
        remove_placement_group(kept().group)
        wait_for_free_cpus()
        return list(zip(nodes, counts, restarts, strict=True))

    with cluster.serving("CreateActor", "RegisterNode"):
        nodes_before = driver.call(populate)
        cluster.kill_node(doomed)
        try:
            driver.call(see_the_loss, nodes_before.index(doomed.id))
        finally:
            replacement = start_node(cluster, "c")
        assert driver.call(see_the_recovery) == [
            (replacement.id, 1, 1) if node_id == doomed.id else (node_id, 2, 0)
            for node_id in nodes_before
        ]
        wait_until(lambda: doomed.id in driver.output, "the driver is told of the node's death")


def test_a_lost_object_brings_its_finished_actor_back(cluster, driver):
    """Lineage reconstruction: the only way from DEAD back to ALIVE."""
    size = 2**20  # Large enough to stay in the producer's object store.

    def produce():
        producer = Counter.options(
            label_selector={"zone": "b"}, max_restarts=-1, max_task_retries=-1
        ).remote()
        actor_id = producer._actor_id.hex()
        kept().product = producer.call.remote(lambda: b"x" * size)
        ray.wait([kept().product], fetch_local=False)
        del producer
        assert death_reason(actor_id) == "OUT_OF_SCOPE"
        return actor_id

    def consume(actor_id):
        assert ray.get(kept().product) == b"x" * size
        assert actor_record(actor_id)["NumRestarts"] == 1
        del kept().product
        wait_until(lambda: death_reason(actor_id) == "REF_DELETED", "the actor is gone for good")

    with cluster.serving("ReportActorOutOfScope", "RestartActorForLineageReconstruction"):
        actor_id = driver.call(produce)
        cluster.kill_node(cluster.nodes_by_zone["b"])
        driver.call(lambda: wait_until(lambda: "b" not in live_nodes_by_zone(), "b is dead"))
        start_node(cluster, "b")
        driver.call(consume, actor_id)

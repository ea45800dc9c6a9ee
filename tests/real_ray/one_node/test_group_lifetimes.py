import pytest
import ray
from ray.exceptions import ActorDiedError, RaySystemError, TaskPlacementGroupRemoved
from ray.util.placement_group import (
    get_placement_group,
    placement_group,
    placement_group_table,
    remove_placement_group,
)

from tests.real_ray.actors import (
    Counter,
    in_bundle,
    wait_for_actor_state,
    wait_for_free_cpus,
    wait_for_group_state,
)
from tests.real_ray.harness import in_driver


@in_driver("CreatePlacementGroup", "WaitPlacementGroupUntilReady", "RemovePlacementGroup")
def test_removing_a_group_ends_its_actors_and_lets_a_waiting_group_in():
    first = placement_group([{"CPU": 1}, {"CPU": 1}])
    actor = Counter.options(num_cpus=1, scheduling_strategy=in_bundle(first, 1)).remote()
    assert ray.get(actor.increment.remote()) == 1
    second = placement_group([{"CPU": 2}])
    assert not second.wait(0.5)
    assert placement_group_table(second)["state"] == "PENDING"

    remove_placement_group(first)
    assert second.wait(60)
    wait_for_actor_state(actor._actor_id.hex(), "DEAD")
    with pytest.raises(ActorDiedError):
        ray.get(actor.increment.remote())
    remove_placement_group(second)
    wait_for_free_cpus()


@in_driver("WaitPlacementGroupUntilReady", "RemovePlacementGroup")
def test_removing_an_infeasible_group_fails_those_who_wait_for_it():
    group = placement_group([{"GPU": 8}])
    ready = group.ready()
    assert not group.wait(0.5)
    assert placement_group_table(group)["stats"]["scheduling_state"] == "INFEASIBLE"
    remove_placement_group(group)
    with pytest.raises(TaskPlacementGroupRemoved):
        ray.get(ready)


def test_a_group_ends_with_its_job_unless_it_is_detached(cluster, driver):
    def create():
        plain = placement_group([{"CPU": 1}], name="plain")
        detached = placement_group([{"CPU": 1}], name="detached", lifetime="detached")
        ray.get([plain.ready(), detached.ready()])
        return plain

    def check(plain):
        wait_for_group_state(plain, "REMOVED")
        with pytest.raises(ValueError, match="Failed to look up"):
            get_placement_group("plain")
        with pytest.raises(RaySystemError, match="detached"):
            placement_group([{"CPU": 1}], name="detached")

        detached = get_placement_group("detached")
        task = ray.remote(lambda: "ran").options(scheduling_strategy=in_bundle(detached, 0))
        assert ray.get(task.remote()) == "ran"
        remove_placement_group(detached)
        wait_for_free_cpus()

    with cluster.serving("CreatePlacementGroup", "MarkJobFinished", "GetNamedPlacementGroup"):
        with cluster.driver() as creator:
            plain = creator.call(create)
        driver.call(check, plain)


@in_driver("CreatePlacementGroup", "KillActorViaGcs")
def test_a_group_made_by_a_detached_actor_ends_with_that_actor():
    creator = Counter.options(lifetime="detached").remote()
    group = ray.get(creator.call.remote(lambda: placement_group([{"CPU": 1}])))
    assert group.wait(60)
    ray.kill(creator)
    wait_for_group_state(group, "REMOVED")
    wait_for_free_cpus()

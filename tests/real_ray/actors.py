"""Actors, and ways of looking at the cluster, that several tests use inside their drivers."""

import os

import ray
from ray.util.placement_group import placement_group_table
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from tests.real_ray.harness.waiting import wait_until


@ray.remote
class Counter:
    def __init__(self, start=0):
        self._value = start

    def increment(self):
        self._value += 1
        return self._value

    def value(self):
        return self._value

    def pid(self):
        return os.getpid()

    def node_id(self):
        return ray.get_runtime_context().get_node_id()

    def call(self, function):
        """Run `function` as this actor. It keeps the result, so that it stays in scope."""
        self._result = function()
        return self._result


def actor_record(actor_id):
    """The GCS's record of an actor, by its id in hex."""
    return ray._private.state.actors(actor_id)


def wait_for_actor_state(actor_id, state):
    wait_until(lambda: actor_record(actor_id).get("State") == state, f"the actor is {state}")
    return actor_record(actor_id)


def death_reason(actor_id):
    """Wait for the actor's death, and name its cause, such as "RAY_KILL"."""
    context = wait_for_actor_state(actor_id, "DEAD")["DeathCause"].actor_died_error_context
    return context.Reason.Name(context.reason)


def wait_for_group_state(group, state):
    wait_until(lambda: placement_group_table(group)["state"] == state, f"the group is {state}")


def in_bundle(group, index):
    return PlacementGroupSchedulingStrategy(group, placement_group_bundle_index=index)


def bundle_nodes(group):
    """The id of each bundle's node, in the bundles' order."""
    by_index = placement_group_table(group)["bundles_to_node_id"]
    return [by_index[index] for index in sorted(by_index)]


def wait_for_free_cpus():
    """Wait until every CPU is free and no bundle is left: nothing has leaked."""

    def is_idle():
        total = ray.cluster_resources()
        no_bundles = not any(name.startswith("bundle_group_") for name in total)
        return no_bundles and ray.available_resources().get("CPU") == total["CPU"]

    wait_until(is_idle, "all resources are free again")

"""What the drivers of these tests do."""

import os
import signal

import ray
from ray.experimental import internal_kv
from ray.util.placement_group import get_placement_group, placement_group

from tests.real_ray.actors import Counter, bundle_nodes, in_bundle, wait_for_group_state
from tests.real_ray.harness import wait_until


def leave_detached_work():
    """An actor in a group, which needs the only CPUs: those of a node that is not the head."""
    group = placement_group([{"CPU": 1}], name="kept", lifetime="detached")
    options = {"name": "kept", "lifetime": "detached", "max_restarts": -1, "num_cpus": 1}
    actor = Counter.options(**options, scheduling_strategy=in_bundle(group, 0)).remote(100)
    assert ray.get(actor.increment.remote()) == 101
    internal_kv._internal_kv_put(b"kept", b"value", namespace=b"tests")
    return describe_detached_work()


def describe_detached_work():
    actor, group = ray.get_actor("kept"), get_placement_group("kept")
    wait_for_group_state(group, "CREATED")
    return {
        "cluster": ray._private.worker.global_worker.gcs_client.cluster_id.hex(),
        "session": ray._private.worker.global_worker.node.session_name,
        "pid": ray.get(actor.pid.remote()),
        "count": ray.get(actor.value.remote()),
        "bundles": bundle_nodes(group),
        "value": internal_kv._internal_kv_get(b"kept", namespace=b"tests"),
    }


def job_number():
    return int.from_bytes(bytes.fromhex(ray.get_runtime_context().get_job_id()), "little")


def use_a_new_actor():
    assert ray.get(Counter.remote().increment.remote(), timeout=60) == 1


def kill_and_await_restart(actor):
    """The count with which it comes back."""
    pid = ray.get(actor.pid.remote())
    os.kill(pid, signal.SIGKILL)

    def is_back():
        try:
            return ray.get(actor.pid.remote()) != pid
        except ray.exceptions.RayActorError:
            return False

    wait_until(is_back, "the actor has restarted")
    return ray.get(actor.value.remote())

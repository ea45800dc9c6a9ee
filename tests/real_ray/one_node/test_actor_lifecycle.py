import os
import signal

import pytest
import ray
from ray.exceptions import ActorDiedError, ActorUnschedulableError, RuntimeEnvSetupError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tests.real_ray.actors import (
    Counter,
    actor_record,
    death_reason,
    wait_for_actor_state,
    wait_for_free_cpus,
)
from tests.real_ray.harness import in_driver, is_running, wait_until


@in_driver("CreateActor", "ReportWorkerFailure")
def test_an_actor_restarts_after_its_worker_is_killed_until_its_restarts_run_out():
    actor = Counter.options(max_restarts=1, max_task_retries=-1).remote(start=5)
    assert ray.get([actor.increment.remote() for _ in range(2)]) == [6, 7]

    first_pid = ray.get(actor.pid.remote())
    os.kill(first_pid, signal.SIGKILL)
    assert ray.get(actor.increment.remote()) == 6
    second_pid = ray.get(actor.pid.remote())
    record = actor_record(actor._actor_id.hex())
    assert second_pid != first_pid
    assert (record["State"], record["NumRestarts"], record["Pid"]) == ("ALIVE", 1, second_pid)

    os.kill(second_pid, signal.SIGKILL)
    with pytest.raises(ActorDiedError, match="SYSTEM_ERROR"):
        ray.get(actor.increment.remote())
    assert death_reason(actor._actor_id.hex()) == "WORKER_DIED"


@in_driver("KillActorViaGcs")
def test_ray_kill_ends_even_a_restartable_actor():
    actor = Counter.options(max_restarts=-1, num_cpus=1).remote()
    pid = ray.get(actor.pid.remote())
    ray.kill(actor)
    assert death_reason(actor._actor_id.hex()) == "RAY_KILL"
    with pytest.raises(ActorDiedError, match=r"ray\.kill"):
        ray.get(actor.increment.remote())
    wait_until(lambda: not is_running(pid), "the actor's process has ended")
    wait_for_free_cpus()


@in_driver("CreateActor", "KillActorViaGcs")
def test_an_actor_that_waits_for_resources_can_be_killed_or_gets_its_turn():
    holder = Counter.options(num_cpus=2).remote()
    ray.get(holder.pid.remote())
    doomed, patient = (Counter.options(num_cpus=2).remote() for _ in range(2))
    for waiting in (doomed, patient):
        wait_for_actor_state(waiting._actor_id.hex(), "PENDING_CREATION")

    call = doomed.increment.remote()
    ray.kill(doomed)
    with pytest.raises(ActorDiedError):
        ray.get(call)
    ray.kill(holder)
    assert ray.get(patient.increment.remote()) == 1
    ray.kill(patient)
    wait_for_free_cpus()


@in_driver("CreateActor", "ReportWorkerFailure")
def test_an_actor_dies_with_its_owner_unless_it_is_detached():
    owner = Counter.remote()
    owned, detached = ray.get(
        owner.call.remote(
            lambda: [
                Counter.options(max_restarts=-1).remote(),
                Counter.options(lifetime="detached").remote(),
            ]
        )
    )
    owned_pid, _ = ray.get([owned.pid.remote(), detached.pid.remote()])

    os.kill(ray.get(owner.pid.remote()), signal.SIGKILL)
    assert death_reason(owned._actor_id.hex()) == "OWNER_DIED"
    with pytest.raises(ActorDiedError, match="owner"):
        ray.get(owned.increment.remote())
    wait_until(lambda: not is_running(owned_pid), "the owned actor's process has ended")
    assert ray.get(detached.increment.remote()) == 1
    ray.kill(detached)


@in_driver("CreateActor", "ReportWorkerFailure")
def test_a_failed_constructor_shows_its_traceback_and_is_not_retried():
    @ray.remote(max_restarts=3)
    class Broken:
        def __init__(self):
            raise KeyError("no such model")

        def ping(self):
            return True

    actor = Broken.remote()
    with pytest.raises(ActorDiedError, match=r"(?s)__init__.*KeyError: 'no such model'"):
        ray.get(actor.ping.remote())
    assert wait_for_actor_state(actor._actor_id.hex(), "DEAD")["NumRestarts"] == 0


@in_driver("CreateActor", "ReportWorkerFailure")
def test_an_actor_that_exits_on_purpose_is_not_restarted():
    actor = Counter.options(max_restarts=-1).remote()
    with pytest.raises(ActorDiedError, match="INTENDED_USER_EXIT"):
        ray.get(actor.call.remote(ray.actor.exit_actor))
    assert wait_for_actor_state(actor._actor_id.hex(), "DEAD")["NumRestarts"] == 0


@in_driver("CreateActor")
def test_an_actor_pinned_to_a_missing_node_is_unschedulable():
    nowhere = NodeAffinitySchedulingStrategy(ray.NodeID.from_random().hex(), soft=False)
    actor = Counter.options(scheduling_strategy=nowhere).remote()
    with pytest.raises(ActorUnschedulableError):
        ray.get(actor.increment.remote())


@in_driver("CreateActor")
def test_a_broken_runtime_env_is_reported_as_such():
    actor = Counter.options(runtime_env={"working_dir": "gcs://never_uploaded.zip"}).remote()
    with pytest.raises(RuntimeEnvSetupError, match="never_uploaded"):
        ray.get(actor.increment.remote())


@in_driver("ReportActorOutOfScope")
def test_an_actor_ends_when_its_last_handle_goes_out_of_scope():
    actor = Counter.options(num_cpus=1).remote()
    actor_id, pid = actor._actor_id.hex(), ray.get(actor.pid.remote())
    del actor
    assert death_reason(actor_id) in ("OUT_OF_SCOPE", "REF_DELETED")
    wait_until(lambda: not is_running(pid), "the actor's process has ended")
    wait_for_free_cpus()


@in_driver("RegisterActor", "CreateActor")
def test_an_actor_starts_once_its_constructor_argument_is_ready():
    gate = Counter.remote()

    @ray.remote
    def slow_start(gate):
        wait_until(lambda: ray.get(gate.value.remote()), "the gate opens")
        return 100

    actor = Counter.remote(slow_start.remote(gate))
    wait_for_actor_state(actor._actor_id.hex(), "DEPENDENCIES_UNREADY")
    gate.increment.remote()
    assert ray.get(actor.increment.remote()) == 101

"""A preemption costs an actor no restart, and gives it none either."""

import pytest

from gcs.cluster.actors.record import RESTARTING
from gcs.ports.store import Table
from gcs.protos.common_pb2 import NodeDeathInfo
from tests.simulation.operator import move, plan


def crash_every_constructor(stage, actor):
    """Returns how many ran."""
    runs = 0
    while runs < 20 and stage.run_until(
        lambda: any(each.attempt is not None for each in actor.workers), 30
    ):
        runs += 1
        actor.workers[0].die()
    return runs


def wait_for_a_worker(stage, actor, held):
    if not actor.workers:  # The head's answer, which names another node, is held too.
        stage.release(held)
        stage.hold(held)
        stage.run(0.3)
    assert len(actor.workers) == 1


def drain(stage, actor):
    host = actor.workers[0].raylet
    host.preempt(stage.head)
    stage.run(0.01)
    stage.node(CPU=2)
    host.leave("AUTOSCALER_DRAIN_PREEMPTED")
    stage.run_until(lambda: not host.is_alive)


def rebalance(stage, actor):
    stage.actor({"CPU": 1})
    stage.node(CPU=2)
    [planned] = plan(stage, "spread")["moves"]
    assert move(stage, planned) is None
    stage.run_until(lambda: not actor.workers)


@pytest.mark.parametrize("preempt", [drain, rebalance])
def test_only_the_preempted_process_is_lost_for_free(stage, preempt):
    stage.node(CPU=2)
    actor = stage.actor({"CPU": 1}, by=stage.job(movable=True), max_actor_restarts=2)

    preempt(stage, actor)

    assert crash_every_constructor(stage, actor) == 3
    assert (actor.state, actor.row.num_restarts_due_to_node_preemption) == ("DEAD", 1)


def test_only_the_evicted_process_is_lost_for_free(new_stage):
    stage = new_stage(preemption=True)
    stage.node(CPU=1)
    actor = stage.actor({"CPU": 1}, group=stage.group(1), max_actor_restarts=2)
    urgent = stage.group(1, by=stage.job(priority=1))
    assert stage.run_until(lambda: urgent.state == "CREATED")

    urgent.remove()

    assert crash_every_constructor(stage, actor) == 3
    assert actor.state == "DEAD"


@pytest.mark.parametrize("held", ["RequestWorkerLease reply", "PushTask reply"])
@pytest.mark.parametrize("is_alive_first", [False, True])
def test_a_preemption_during_the_start_is_free(stage, held, is_alive_first):
    host = stage.node(CPU=1)
    stage.hold(held)
    actor = stage.actor({"CPU": 1}, max_actor_restarts=1)
    wait_for_a_worker(stage, actor, held)
    host.preempt(stage.head)
    stage.run(0.1)
    if is_alive_first:
        stage.release(held)
        assert stage.run_until(lambda: actor.state == "ALIVE")

    stage.lose(host)
    if not is_alive_first:
        stage.release(held)
    stage.node(CPU=1)
    stage.settle()

    assert actor.state == "ALIVE"
    assert actor.row.num_restarts == actor.row.num_restarts_due_to_node_preemption
    assert not actor.row.preempted


def test_an_actor_without_restarts_survives_the_preemption_of_the_node_that_it_waited_on(stage):
    host = stage.node(CPU=1)
    stage.hold("RequestWorkerLease reply")
    actor = stage.actor({"CPU": 1}, by=stage.job())
    wait_for_a_worker(stage, actor, "RequestWorkerLease reply")
    host.preempt(stage.head)
    stage.run(0.1)

    stage.lose(host)
    stage.release("RequestWorkerLease reply")
    stage.node(CPU=1)
    stage.settle()

    assert (actor.state, actor.row.num_restarts) == ("ALIVE", 0)


@pytest.mark.parametrize("has_answered", [True, False])
def test_a_drain_notice_outlasts_a_restart(stage, has_answered):
    host = stage.node(CPU=1)
    actor = stage.actor({"CPU": 1})
    if not has_answered:
        stage.hold("DrainRaylet")
    host.preempt(stage.driver)
    stage.run(0.1)
    stage.hold("AutoscalerStateService/DrainNode")

    stage.restart()
    host.die()
    stage.run(60)

    preempted = NodeDeathInfo(reason="AUTOSCALER_DRAIN_PREEMPTED", reason_message="spot")
    assert stage.cluster.nodes.death_info(host.id) == preempted
    assert actor.row.death_cause.actor_died_error_context.node_death_info == preempted
    assert not stage.server.store.keys(Table.META, b"drain/")


def test_a_mark_that_an_earlier_server_left_on_a_restarting_actor_is_void(stage):
    host = stage.node(CPU=1)
    actor = stage.actor({"CPU": 1}, max_actor_restarts=1)
    stage.lose(host)
    row = actor.row
    assert row.state == RESTARTING
    row.preempted = True
    stage.server.store.put(Table.ACTORS, actor.id, row.SerializeToString())
    stage.run()

    stage.restart()
    stage.node(CPU=1)

    assert crash_every_constructor(stage, actor) == 1

"""Orders of events that once leaked, hung or killed, each as a short script."""

import pytest

from gcs.base.errors import GrpcCode
from tests.simulation.stage import states

CPU = {"CPU": 1}


def test_a_worker_granted_while_the_server_is_down_is_given_back(stage):
    node = stage.node(CPU=1)
    actor = stage.actor(CPU, wait=0.05)
    stage.crash()
    stage.run()
    (orphan,) = node.workers
    stage.start()
    stage.settle()
    assert (actor.state, orphan.is_alive) == ("ALIVE", False)


@pytest.mark.parametrize("late", ["RequestWorkerLease reply", "PushTask"])
def test_the_kill_of_an_unconstructed_worker_survives_a_crash(stage, late):
    stage.hold(late, "KillLocalActor")
    actor = stage.actor()
    actor.kill()
    stage.run()
    if late != "PushTask":
        stage.release(late)
        stage.run()
    for call in stage.server.peer_calls:
        call.on_its_way = False
    stage.restart()
    stage.release("KillLocalActor")
    assert actor.workers
    stage.settle()
    assert not actor.workers


def test_a_cancellation_that_overtakes_its_lease_request_is_repeated(stage):
    stage.hold("RequestWorkerLease")
    actor = stage.actor({"GPU": 1})
    actor.kill()
    stage.run(0.1)
    stage.release("RequestWorkerLease")
    stage.run(0.1)
    assert stage.head.queued
    stage.settle()
    assert not stage.head.queued


def test_the_unreported_death_of_a_worker_that_never_greeted_us_is_found(stage):
    stage.hold("AddWorkerInfo")
    actor = stage.actor()
    actor.workers[0].die(reported=False)
    stage.settle()
    assert actor.state == "DEAD"


def test_actors_of_a_removed_group_die_instead_of_waiting(stage):
    stage.node(CPU=1)
    placed, waiting = stage.group(1), stage.group(4)
    actors = [stage.actor(group=each, max_actor_restarts=-1) for each in (placed, waiting)]
    assert states(*actors) == ["ALIVE", "PENDING_CREATION"]
    placed.remove()
    waiting.remove()
    stage.run()
    actors.append(stage.actor(group=placed))
    assert states(*actors) == ["DEAD"] * 3
    stage.settle()


def test_a_removal_is_repeated_for_as_long_as_the_raylet_refuses(stage):
    node = stage.node(CPU=1)
    first, second = stage.group(1), stage.group(1)
    node.failing_removals = 8
    first.remove()
    stage.settle()
    assert second.state == "CREATED"


def test_a_node_dies_between_prepare_and_commit(stage):
    doomed, _ = stage.node(CPU=1), stage.node(CPU=1)
    stage.hold("CommitBundleResources")
    group = stage.group(1, 1)
    assert group.state == "PREPARED"
    stage.lose(doomed)
    stage.release("CommitBundleResources")
    stage.run()
    assert (group.state, group.ready.reply) == ("RESCHEDULING", None)
    stage.node(CPU=1)
    stage.settle()
    assert (group.state, group.ready.reply) == ("CREATED", b"")


@pytest.mark.parametrize("late", ["PrepareBundleResources reply", "CommitBundleResources"])
def test_a_group_removed_in_the_middle_of_its_placement_leaves_nothing(stage, late):
    node = stage.node(CPU=1)
    stage.hold(late)
    stage.group(1).remove()
    stage.run()
    stage.release(late)
    stage.settle()
    assert not node.bundles


def test_a_roll_back_does_not_kill_an_actor_that_waits_for_the_group(stage):
    node = stage.node(CPU=1)
    commit = node.handlers["CommitBundleResources"]
    node.handlers["CommitBundleResources"] = lambda call: call.answer(code=GrpcCode.ABORTED)
    group = stage.group(1)
    actor = stage.actor(CPU, by=stage.job(on=node), group=group, wait=3)
    node.handlers["CommitBundleResources"] = commit
    stage.settle()
    assert states(group, actor) == ["CREATED", "ALIVE"]


def test_a_failed_mend_spares_the_actors_on_a_node_that_the_group_still_has(stage):
    kept = stage.node({"zone": "a"}, CPU=2)
    lost = stage.node({"zone": "b"}, CPU=4)
    group = stage.group(1, 1, 2, selectors=[{"zone": "a"}, {}, {"zone": "b"}], strategy="SPREAD")
    assert group.hosts == [kept, lost, lost]
    stage.lose(lost)
    actor = stage.actor(group=group)
    stage.hold("PrepareBundleResources")
    stage.node({"zone": "b"}, CPU=2).run_task(5, CPU=2)
    stage.release("PrepareBundleResources")
    stage.settle()
    assert stage.seen["prepare refused"]
    assert (group.state, actor.state, actor.workers[0].raylet) == ("CREATED", "ALIVE", kept)


def test_after_a_restart_nothing_is_leased_or_prepared_before_the_raylet_has_let_go(stage):
    stage.node(CPU=2)
    stage.hold("ReleaseUnusedBundles")
    stage.restart()
    group, actor = stage.group(1), stage.actor(CPU, wait=5)
    assert not stage.seen["PrepareBundleResources"] and not stage.seen["RequestWorkerLease"]
    stage.release("ReleaseUnusedBundles")
    stage.run()
    assert states(group, actor) == ["CREATED", "ALIVE"]


def test_a_node_that_dies_in_a_commit_while_the_server_is_down_is_found_out_at_once(stage):
    doomed, _ = stage.node(CPU=1), stage.node(CPU=1)
    stage.hold("CommitBundleResources")
    group = stage.group(1, 1)
    assert group.state == "PREPARED"
    stage.crash()
    doomed.die()
    stage.release("CommitBundleResources")
    stage.start()
    stage.run(1)
    assert group.state == "RESCHEDULING"
    stage.node(CPU=1)
    stage.settle()
    assert group.state == "CREATED"


def test_an_acknowledged_kill_that_allows_a_restart_survives_a_crash(stage):
    stage.node(CPU=1)
    actor = stage.actor(CPU, max_actor_restarts=1)
    (first,) = actor.workers
    stage.hold("KillLocalActor")
    kill = actor.kill(no_restart=False)
    stage.run(0.1)
    assert kill.reply == b""
    for call in stage.server.peer_calls:
        call.on_its_way = False
    stage.restart()
    stage.release("KillLocalActor")
    stage.settle()
    assert (first.is_alive, actor.state, actor.row.num_restarts) == (False, "ALIVE", 1)


def test_a_resumed_server_takes_nothing_from_a_raylet_that_has_not_connected_to_it(stage):
    node = stage.node(CPU=2)
    group, actor = stage.group(1), stage.actor(CPU)
    stage.hold("connection")
    stage.restart()
    group.remove(), actor.kill()
    stage.run(30)
    assert (len(node.bundles), len(node.workers)) == (1, 1)
    stage.release("connection")
    stage.settle()
    assert (len(node.bundles), len(node.workers)) == (0, 0)

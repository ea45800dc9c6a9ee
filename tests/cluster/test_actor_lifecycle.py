import gc

import pytest

from gcs.base.errors import RayCode
from gcs.cluster.actors.record import Actor
from gcs.cluster.inventory import RecordFilter
from gcs.protos import common_pb2
from gcs.protos.actors_pb2 import CreateActorReply, CreateActorRequest, RegisterActorRequest
from gcs.protos.peers_pb2 import RequestWorkerLeaseReply
from tests.simulation.stage import states

CPU = {"CPU": 1}


def reason(actor):
    context = actor.row.death_cause.actor_died_error_context
    return context.Reason.Name(context.reason)


def status(call):
    return CreateActorReply.FromString(call.reply).status.code


def is_registered(actor):
    return actor.id in actor.world.cluster.actor_table.by_id


@pytest.fixture
def node(stage):
    return stage.node(CPU=2)


def test_an_actor_restarts_until_its_restarts_are_used_up(stage, node):
    actor = stage.actor(CPU, max_actor_restarts=2, name="a")
    seen = []
    for _ in range(3):
        actor.workers[0].die()
        stage.run()
        seen.append((actor.state, actor.row.num_restarts))
    assert seen == [("ALIVE", 1), ("ALIVE", 2), ("DEAD", 2)]
    assert len(actor.row.previous_incarnations) == 2
    actor.forget()
    stage.run()
    assert reason(actor) == "WORKER_DIED"
    assert stage.actor(name="a").state == "ALIVE"


def test_an_owner_that_asks_again_still_learns_what_its_actor_borrowed(stage, node):
    actor = stage.actor(CPU)
    actor.world.restart()

    again = actor.owner.ask("CreateActor", CreateActorRequest(task_spec=actor.spec))
    stage.run()

    first, second = (CreateActorReply.FromString(call.reply) for call in (actor.creation, again))
    assert (second, second.borrowed_refs) == (first, [actor.id])


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (lambda actor: actor.workers[0].die(), "WORKER_DIED"),
        (lambda actor: actor.workers[0].die(reported=False), "WORKER_DIED"),
        (lambda actor: actor.workers[0].raylet.die(), "NODE_DIED"),
        (lambda actor: actor.owner.die(), "OWNER_DIED"),
        (lambda actor: actor.owner.die(reported=False), "OWNER_DIED"),
        (lambda actor: actor.kill(), "RAY_KILL"),
        (lambda actor: actor.go_out_of_scope(), "OUT_OF_SCOPE"),
    ],
)
def test_the_cause_of_death_is_recorded(stage, node, event, expected):
    actor = stage.actor(CPU)
    event(actor)
    stage.settle()
    assert (actor.state, reason(actor)) == ("DEAD", expected)
    assert actor.row.death_cause.actor_died_error_context.actor_id == actor.id


@pytest.mark.parametrize(
    ("exit_type", "state"),
    [
        (common_pb2.USER_ERROR, "DEAD"),
        (common_pb2.INTENDED_USER_EXIT, "DEAD"),
        (common_pb2.INTENDED_SYSTEM_EXIT, "ALIVE"),
        (common_pb2.NODE_OUT_OF_MEMORY, "ALIVE"),
    ],
)
def test_only_an_exit_that_the_user_did_not_cause_restarts(stage, node, exit_type, state):
    actor = stage.actor(CPU, max_actor_restarts=-1)
    actor.workers[0].die(exit_type)
    stage.run()
    assert actor.state == state


def test_running_out_of_memory_has_a_cause_of_its_own(stage, node):
    actor = stage.actor(CPU)
    actor.workers[0].die(common_pb2.NODE_OUT_OF_MEMORY)
    stage.run()
    assert actor.row.death_cause.WhichOneof("context") == "oom_context"


@pytest.mark.parametrize(
    ("failure", "context"),
    [
        ("SCHEDULING_CANCELLED_RUNTIME_ENV_SETUP_FAILED", "runtime_env_failed_context"),
        ("SCHEDULING_CANCELLED_UNSCHEDULABLE", "actor_unschedulable_context"),
        ("SCHEDULING_CANCELLED_WORKER_STARTUP_FAILED", "actor_unschedulable_context"),
    ],
)
def test_a_final_refusal_ends_the_actor_and_answers_its_creator(stage, failure, context):
    stage.on_commit.clear()  # The invariants know of no raylet that refuses for good.
    refusal = RequestWorkerLeaseReply(canceled=True, failure_type=failure)
    stage.head.handlers["RequestWorkerLease"] = lambda call: call.answer(refusal)
    actor = stage.actor(CPU, max_actor_restarts=-1)
    reply = CreateActorReply.FromString(actor.creation.reply)
    assert reply.status.code == RayCode.SchedulingCancelled
    assert (actor.state, reply.death_cause.WhichOneof("context")) == ("DEAD", context)


def test_lineage_restarts_an_actor_once_and_a_stale_report_is_ignored(stage, node):
    actor = stage.actor(CPU, max_actor_restarts=5)
    actor.go_out_of_scope()
    stage.run()
    assert (actor.state, actor.workers, is_registered(actor)) == ("DEAD", [], True)
    stage.restart()
    for _ in range(2):
        actor.restart_from_lineage()
        actor.lineage_restarts = 0
        stage.run()
    actor.go_out_of_scope()
    stage.run()
    row = actor.row
    assert actor.state == "ALIVE"
    assert (row.num_restarts, row.num_restarts_due_to_lineage_reconstruction) == (1, 1)
    actor.lineage_restarts = 1
    actor.go_out_of_scope(lambda reply: actor.forget())
    stage.settle()
    assert (reason(actor), is_registered(actor)) == ("REF_DELETED", False)


def test_lineage_cannot_restart_an_actor_without_restarts(stage, node):
    actor = stage.actor(CPU)
    actor.go_out_of_scope()
    stage.run()
    call = actor.restart_from_lineage()
    stage.run()
    assert (status(call), actor.state) == (RayCode.Invalid, "DEAD")


def test_a_detached_actor_outlives_its_creator_and_frees_its_name_at_death(stage, node):
    creator = stage.job()
    actor = stage.actor(CPU, by=creator, is_detached=True, name="a")
    creator.exit()
    stage.settle()
    assert actor.state == "ALIVE"
    actor.workers[0].die()
    stage.run()
    assert states(actor, stage.actor(name="a")) == ["DEAD", "ALIVE"]


def test_a_dead_owners_actors_go_a_few_per_step_and_all_for_that_cause(stage, node, monkeypatch):
    monkeypatch.setattr("gcs.ports.resumable._SLICE_ITEMS", 2)
    owner = stage.job()
    actors = [stage.actor(by=owner, max_actor_restarts=-1) for _ in range(7)]
    owner.die()
    actors[-1].workers[0].die()
    stage.run_until(lambda: actors[0].state == "DEAD")
    assert states(*actors).count("DEAD") == 2
    stage.settle(1)
    assert {(reason(each), each.row.num_restarts) for each in actors} == {("OWNER_DIED", 0)}


@pytest.mark.parametrize("ending", ["owner", "evict", "remove"])
def test_actors_that_end_in_slices_are_freed_as_they_end(stage, node, monkeypatch, ending):
    monkeypatch.setattr("gcs.ports.resumable._SLICE_ITEMS", 2)
    owner = stage.job()
    actors = [stage.actor(by=owner) for _ in range(8)]
    removals, live = stage.cluster.removals, stage.cluster.actor_table.by_id
    addresses = set(map(id, live.values()))  # Other tests may leave actors of the same ids.
    if ending == "owner":
        owner.die()
    elif ending == "evict":
        stage.server.env.resumable.run(removals.evict(owner.job_id, detached=True, apply=True))
    else:
        stage.server.env.resumable.run(removals.actors(RecordFilter(owner.job_id), apply=True))
    stage.run_until(lambda: states(*actors).count("DEAD") >= 5)

    gc.collect()
    records = [r for r in gc.get_objects() if isinstance(r, Actor) and id(r) in addresses]
    kept = [each for each in records if each.id not in live]
    assert 0 < len(live) <= 3
    assert len(kept) <= 1  # The last that it had in hand.


def test_a_live_actor_costs_no_open_call_and_no_work_at_a_restart(stage, node):
    actor = stage.actor(CPU)
    stage.restart()
    stage.settle()
    assert (actor.state, actor.polls) == ("ALIVE", [])
    assert stage.cluster.status()["queues"]["actors"]["adds"] == 0


def test_a_report_of_out_of_scope_may_overtake_the_registration(stage, node):
    stage.hold("RegisterActor")
    actor = stage.actor(CPU)
    actor.go_out_of_scope()
    stage.run()
    stage.restart()
    stage.release("RegisterActor")
    stage.settle()
    assert (actor.state, reason(actor)) == ("DEAD", "OUT_OF_SCOPE")


def test_a_repeated_registration_does_not_revive_an_actor_whose_history_has_expired(new_stage):
    stage = new_stage(history_size=0)
    stage.node(CPU=1)
    actor = stage.actor(CPU)
    actor.kill()
    stage.run(120)
    assert actor.row is None
    stage.restart()

    actor.owner.ask("RegisterActor", RegisterActorRequest(task_spec=actor.spec))
    again = actor.owner.ask("CreateActor", CreateActorRequest(task_spec=actor.spec))
    stage.run()

    assert (is_registered(actor), status(again)) == (False, RayCode.SchedulingCancelled)

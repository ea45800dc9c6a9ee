"""A name is free once its actor is dead for good."""

import pytest

from gcs.ports.store import Table
from gcs.protos import common_pb2


@pytest.mark.parametrize("end", ["crash", "constructor", "node", "kill"])
def test_the_name_is_free_although_the_owner_keeps_its_handle(stage, end):
    host = stage.node(CPU=1)
    first = stage.actor({"CPU": 1}, name="a")
    {
        "crash": first.workers[0].die,
        "constructor": lambda: first.workers[0].die(common_pb2.USER_ERROR),
        "node": host.leave,
        "kill": lambda: first.kill(no_restart=False),
    }[end]()
    stage.run()

    second = stage.actor(name="a")
    first.go_out_of_scope(lambda reply: first.forget())
    stage.run()
    stage.restart()
    stage.settle()

    assert (first.state, second.state) == ("DEAD", "ALIVE")
    assert stage.cluster.actor_table.by_name["", "a"].id == second.id
    assert not first.polls, "Nothing is kept open for an actor that cannot come back"


def test_an_actor_that_lineage_may_bring_back_keeps_its_name(stage):
    first = stage.actor(name="a", max_actor_restarts=1)
    first.go_out_of_scope()
    stage.run()

    assert b"already exists" in stage.actor(name="a").registration.reply
    first.forget()
    stage.run()
    assert stage.actor(name="a").state == "ALIVE"


def test_a_dead_actor_that_an_earlier_server_kept_gives_up_its_name(stage):
    first = stage.actor(name="a")
    first.workers[0].die()
    stage.run()
    cause, store = first.row.death_cause, stage.server.store
    store.put(Table.ACTORS, first.id, first.row.SerializeToString())
    store.put(Table.ACTOR_SPECS, first.id, first.spec.SerializeToString())
    store.commit()

    stage.restart()

    assert stage.actor(name="a").state == "ALIVE"
    assert first.row.death_cause == cause

"""Work that would grow with the cluster, and what admission lets in."""

from collections import Counter
from unittest.mock import Mock

import pytest

from gcs.base.errors import RayCode
from gcs.cluster.nodes.syncer import SyncStream
from gcs.protos.actors_pb2 import CreateActorReply
from gcs.protos.groups_pb2 import PlacementGroupStats
from gcs.protos.peers_pb2 import GetResourceLoadReply
from tests.simulation.stage import states

GPU = {"GPU": 1}


def test_few_leases_of_a_shape_are_open_and_the_autoscaler_sees_the_rest(stage):
    stage.head.handlers["GetResourceLoad"] = lambda call: call.answer(GetResourceLoadReply())
    actors = [stage.actor(GPU, wait=0) for _ in range(100)]
    stage.run(5)
    assert len(stage.head.queued) == 64
    assert "It waits behind" in stage.why_actor(actors[-1])

    stage.cluster.loads.when_fresh(lambda: None)
    stage.run()
    load, _ = stage.cluster.loads.of(stage.head.id)
    (demand,) = load.resource_load_by_shape.resource_demands
    assert (dict(demand.shape), demand.backlog_size) == (GPU, 36)

    assert stage.actor().state == "ALIVE", "Another shape waits behind them"
    stage.node(GPU=100)
    stage.settle()
    assert set(states(*actors)) == {"ALIVE"}


def test_infeasible_groups_are_not_tried_again_for_a_node_that_could_not_host_them(
    stage, monkeypatch
):
    groups = [stage.group({f"kind{number}": 1}) for number in range(20)]
    assert {each.row.stats.scheduling_state for each in groups} == {PlacementGroupStats.INFEASIBLE}
    for module in ("scheduler.place", "queue.check_feasibility"):
        monkeypatch.setattr(f"gcs.cluster.groups.{module}", None)
    stage.node(CPU=1)
    monkeypatch.undo()

    stage.node(kind7=1)

    assert states(*groups) == ["PENDING"] * 7 + ["CREATED"] + ["PENDING"] * 12


def test_every_node_is_asked_for_its_load_however_many_are_slow(stage, monkeypatch):
    monkeypatch.setattr("gcs.cluster.autoscaler.loads._CALLS_AT_ONCE", 2)
    nodes = [stage.head, *(stage.node(CPU=1) for _ in range(29))]
    for node in nodes:
        node.handlers["GetResourceLoad"] = lambda call: stage.later(0.3, call.answer)

    for _ in range(6):
        stage.cluster.loads.when_fresh(lambda: None)
        stage.run(1.1)

    assert all(stage.cluster.loads.of(node.id) for node in nodes)


def test_short_of_memory_new_work_is_refused_and_waits_come_back_later(stage):
    waiting = stage.group(GPU)
    stage.on_commit.clear()  # The invariants know of no actor that dies of a refusal.
    stage.resident_bytes = int(0.9 * stage.settings.memory_budget)
    stage.server.governor.check()
    waiting.ready.connection_lost()

    actor, group = stage.actor(), stage.group(1)

    refusal = CreateActorReply.FromString(group.creation.reply).status
    assert (refusal.code, "MEMORY_BUDGET" in refusal.message) == (RayCode.Invalid, True)
    assert "MEMORY_BUDGET" in actor.row.death_cause.actor_unschedulable_context.error_message
    assert "MEMORY_BUDGET" in waiting.ready.refusals[0]

    stage.resident_bytes = 0
    stage.server.governor.check()
    stage.node(GPU=1)
    stage.run()
    assert (waiting.ready.reply, stage.actor().state) == (b"", "ALIVE")


def test_loads_are_asked_for_at_a_bounded_rate(stage, monkeypatch):
    monkeypatch.setattr("gcs.cluster.autoscaler.loads._CALLS_PER_SECOND", 5)
    asked = []
    for node in (stage.head, *(stage.node(CPU=1) for _ in range(29))):
        node.handlers["GetResourceLoad"] = lambda call, n=node: (asked.append(n), call.answer())

    for _ in range(5):
        stage.cluster.loads.when_fresh(lambda: None)
        stage.run(1.01)

    assert len(asked) == pytest.approx(5 + 5 * 5, abs=1)
    assert len(set(asked)) == 30


def test_nodes_that_are_loaded_together_are_probed_all_through_the_period(stage):
    probed_at = []
    for node in [stage.node(CPU=1) for _ in range(60)]:
        answer = node.handlers["Check"]
        node.handlers["Check"] = lambda call, f=answer: (probed_at.append(stage.now), f(call))
    stage.restart()
    stage.run(10)
    probed_at.clear()

    stage.run(3)

    assert len(probed_at) >= 55
    assert max(Counter(int(2 * each) for each in probed_at).values()) <= 20


def streaming_nodes(stage, count):
    """By node, its syncer stream."""
    syncer, streams = stage.cluster.syncer, {}
    for node in [stage.node(CPU=1) for _ in range(count)]:
        streams[node] = SyncStream(syncer, node.id, Mock(peer=lambda: b"raylet"))
        syncer.attach(streams[node])
    return streams


def test_the_rate_of_probes_does_not_grow_with_a_large_cluster(stage, monkeypatch):
    monkeypatch.setattr("gcs.cluster.nodes.health._PROBES_PER_PERIOD", 10)
    probed = []
    for node in streaming_nodes(stage, 40):
        answer = node.handlers["Check"]
        node.handlers["Check"] = lambda call, f=answer, n=node: (probed.append(n), f(call))
    stage.run(30)
    probed.clear()

    stage.run(8 * 3)

    assert 7 * 10 <= len(probed) <= 8 * 10
    assert len(set(probed)) == 40


@pytest.mark.parametrize(("closes_stream", "periods"), [(True, 5), (False, 5 + 9)])
def test_a_large_cluster_finds_a_crash_at_once_and_a_silence_later(
    stage, monkeypatch, closes_stream, periods
):
    monkeypatch.setattr("gcs.cluster.nodes.health._PROBES_PER_PERIOD", 2)
    doomed, stream = streaming_nodes(stage, 20).popitem()
    stage.run(10)

    doomed.die()
    if closes_stream:
        stream.closed()
    stage.run(periods * 3 + 1)

    assert stage.cluster.nodes.is_dead(doomed.id)
    assert len(stage.cluster.nodes.alive) == 20


def test_a_nodes_death_looks_at_nothing_on_other_nodes(stage):
    class NeverWalked(dict):
        values = items = __iter__ = None

    busy, doomed = stage.node(CPU=1), stage.node(CPU=1)
    stays = stage.actor({"CPU": 1}, by=stage.job(on=busy))
    orphan = stage.actor(by=stage.job(on=doomed))
    cluster, node = stage.cluster, stage.cluster.nodes.alive[doomed.id]
    cluster.workers.live = NeverWalked(cluster.workers.live)
    cluster.actor_table.by_owner = NeverWalked(cluster.actor_table.by_owner)

    cluster.membership.node_failed(node)

    assert states(stays, orphan) == ["ALIVE", "DEAD"]
    assert not cluster.workers.on(doomed.id) and doomed.id not in cluster.actor_table.owners_by_node

"""Devices, refusals, implicit resources, and the warning of a group that can never fit."""

from collections import Counter

import pytest

from gcs.cluster.groups.queue import QueueEntry
from gcs.placement.shapes import IMPLICIT_PREFIX
from tests.simulation.server import pause_passes
from tests.simulation.stage import states

ONCE_A_NODE = IMPLICIT_PREFIX + "replica"


def spread_of(group):
    return sorted(Counter(group.record.node_ids).values())


def test_shares_go_where_devices_have_room_beside_other_groups(stage):
    stage.node(GPU=2), stage.node(GPU=2)

    groups = [stage.group(*[{"GPU": 0.6}] * count) for count in (3, 1, 1)]
    stage.run(5)

    assert states(*groups) == ["CREATED", "CREATED", "PENDING"]
    assert not stage.cluster.group_scheduler.waiting[groups[2].record].refusals
    groups[1].remove()
    assert stage.run_until(lambda: groups[2].state == "CREATED")


def test_a_refusal_teaches_how_much_a_node_takes(stage):
    for host in (stage.node(GPU=2), stage.node(GPU=2)):
        host.run_task(1000, GPU=1)
        host.gpus_left = [50, 50]
    stage.run()

    group = stage.group(*[{"GPU": 0.3}] * 4)

    entry = stage.cluster.group_scheduler.waiting[group.record]
    counted = stage.env.ledger.usage()["waiting_groups"].bytes
    assert counted == entry.memory_bytes > QueueEntry(group.record, 0).memory_bytes
    assert stage.run_until(lambda: group.state == "CREATED", 10)
    assert spread_of(group) == [2, 2]


def test_a_share_evicts_one_that_blocks_its_device(new_stage):
    stage = new_stage(preemption=True)
    stage.node(GPU=2)
    low = [stage.group({"GPU": 0.6}) for _ in range(2)]

    urgent = stage.group({"GPU": 0.6}, by=stage.job(priority=1))

    assert stage.run_until(lambda: urgent.state == "CREATED")
    assert states(*low) == ["CREATED", "RESCHEDULING"]


@pytest.mark.parametrize("pauses", range(1, 9))
def test_a_node_that_dies_during_the_choice_gets_no_bundle(stage, monkeypatch, pauses):
    doomed, *others = (stage.node(CPU=cpus) for cpus in (8, 2, 2))
    pause_passes(monkeypatch, 0.1)
    group = stage.group(1, 2, strategy="SPREAD")
    stage.run(0.1 * pauses)

    stage.lose(doomed)

    assert stage.run_until(lambda: group.state == "CREATED")
    assert set(group.record.node_ids) == {each.id for each in others}


def test_nobody_is_evicted_for_a_group_that_is_removed_during_the_search(new_stage, monkeypatch):
    stage = new_stage(preemption=True)
    stage.node(CPU=2)
    low = stage.group(2)
    pause_passes(monkeypatch, 0.1)
    urgent = stage.group(2, by=stage.job(priority=1))
    stage.run(1)
    assert states(low, urgent) == ["CREATED", "PENDING"]

    urgent.remove()
    stage.run(10)

    assert (low.state, low.record.evictions) == ("CREATED", 0)


@pytest.mark.parametrize("pauses", range(14, 26, 2))
def test_nobody_is_evicted_once_room_has_come_free_during_the_search(
    new_stage, monkeypatch, pauses
):
    stage = new_stage(preemption=True)
    stage.node(CPU=2), stage.node(CPU=2)
    leaving, staying = stage.group(2), stage.group(2)
    pause_passes(monkeypatch, 0.1)
    urgent = stage.group(2, by=stage.job(priority=1))
    stage.run(0.1 * pauses)
    assert states(leaving, staying) == ["CREATED", "CREATED"]

    leaving.remove()

    assert stage.run_until(lambda: urgent.state == "CREATED")
    assert (staying.state, staying.record.evictions) == ("CREATED", 0)


def test_a_back_off_that_ends_during_a_pause_brings_another_try(new_stage, monkeypatch):
    stage = new_stage(group_hold="0s")
    host = stage.node(CPU=2)
    prepare = host.handlers["PrepareBundleResources"]

    def refuse_once(call):
        host.handlers["PrepareBundleResources"] = prepare
        call.answer()

    host.handlers["PrepareBundleResources"] = refuse_once
    pause_passes(monkeypatch, 0.04)
    group = stage.group(1)

    assert stage.run_until(lambda: group.state == "CREATED", 5)


def test_every_node_has_one_of_each_implicit_resource(stage):
    stage.node(CPU=8, memory=100)
    first = stage.group({"CPU": 1, ONCE_A_NODE: 0.5}, {"CPU": 1, ONCE_A_NODE: 0.5})
    second = stage.group({"CPU": 1, ONCE_A_NODE: 0.5})
    stage.restart()
    stage.run(30)
    assert states(first, second) == ["CREATED", "PENDING"]

    stage.node(CPU=8, memory=100)
    assert stage.run_until(lambda: second.state == "CREATED")
    assert second.record.node_ids[0] != first.record.node_ids[0]

    first.remove(), second.remove()
    stage.run(30)
    assert not stage.cluster.view.implicit_names


def test_a_driver_is_told_once_why_its_group_can_never_fit(stage):
    stage.node(CPU=2, GPU=2)
    stage.group(2), stage.group(2)  # The second only waits.
    group = stage.group(*[{"GPU": 0.6}] * 3, name="shares")
    stage.run(10)
    stage.node(CPU=1)
    stage.restart()
    stage.run(30)

    [(job_id, text)] = stage.warnings
    assert (job_id, group.state) == (stage.driver.job_id, "PENDING")
    assert text.startswith(f"Placement group 'shares' ({group.id.hex()}) does not fit")
    assert "each need 0.6 GPU. A share of a GPU cannot span two devices." in text


def test_no_warning_comes_if_the_node_was_on_its_way(stage):
    stage.group(4)
    stage.run(1)
    stage.node(CPU=4)
    stage.run(10)
    assert not stage.warnings


def test_many_groups_that_cannot_fit_are_summed_up(stage):
    for cpus in range(1, 13):
        stage.group(cpus)
    stage.run(10)
    assert len(stage.warnings) == 6
    assert stage.warnings[-1][1].startswith("7 more placement groups")


def test_a_group_that_is_read_in_slices_can_lose_its_name_meanwhile(stage, monkeypatch):
    monkeypatch.setattr("gcs.ports.resumable._SLICE_ITEMS", 10)
    stage.node(CPU=600)
    stage.hold("CreatePlacementGroup")
    twins = [stage.group(*[1] * 300, name="twin") for _ in range(2)]

    stage.release("CreatePlacementGroup")
    stage.run(5)

    assert states(*twins) == ["CREATED", None]
    assert b"already exists" in twins[1].creation.reply

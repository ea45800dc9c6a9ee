"""Who is in a waiting group's way, on a simulated cluster."""

import pytest

from tests.simulation.stage import Stage


@pytest.fixture
def stage():
    return Stage()


def titles(*groups):
    return ", ".join(each.record.title for each in groups)


def test_those_ahead_are_named_in_the_order_of_the_queue(stage):
    stage.node(CPU=2)
    holder = stage.group(2, name="holder")
    stage.group(3, name="never fits")
    first, second = stage.group(2, name="first"), stage.group(1, name="second")
    urgent = stage.group(1, name="urgent", by=stage.job(priority=5))

    assert stage.why(second).startswith(
        "Bundle 0 needs 1 CPU, but no node has any CPU free. "
        f"Groups that hold what it needs: {titles(holder)}. "
        f"Ahead of it in the queue for the same resources: {titles(urgent, first)}."
    )
    assert "No group is ahead of it" in stage.why(urgent)


def test_a_group_that_waits_for_other_nodes_is_not_ahead(stage):
    for zone in "ab":
        stage.node({"zone": zone}, CPU=1)
    stage.group(1, 1)
    in_a, in_b = (stage.group(1, selectors=[{"zone": zone}]) for zone in "ab")

    assert "No group is ahead of it" in stage.why(in_b)
    assert titles(in_a) not in stage.why(in_b)
    assert f"same resources: {titles(in_a, in_b)}." in stage.why(stage.group(1))


def test_room_that_is_kept_names_the_bundle_and_whom_it_is_for(stage):
    stage.node(CPU=2, GPU=1)
    stage.group(1)
    large = stage.group(2, name="large")

    text = stage.why(stage.group({"GPU": 1}, 1))

    assert text.startswith("Bundle 1 needs 1 CPU, and what is free is kept for others.")
    assert f"Room is being kept for {titles(large)}." in text


def test_only_holders_of_what_is_missing_are_named(stage):
    stage.node(CPU=8, GPU=1)
    stage.group(1, name="bystander")
    holder = stage.group({"GPU": 1}, name="holder")

    text = stage.why(stage.group({"CPU": 1, "GPU": 1}))

    assert f"Groups that hold what it needs: {titles(holder)}." in text
    assert "outside any group" not in text


def test_work_outside_groups_is_named_beside_them(stage):
    stage.node(CPU=4)
    holder = stage.group(1)
    stage.actor({"CPU": 3}, wait=2)

    text = stage.why(stage.group(2))

    assert f"what it needs: {titles(holder)}. Tasks or actors outside any group" in text


@pytest.mark.parametrize("count", [2, 3])
def test_bundles_that_only_fit_one_by_one_are_listed(stage, count):
    stage.node(CPU=2)
    stage.group(1)

    assert "each need 1 CPU." in stage.why(stage.group(*[1] * count))


def test_memory_is_given_as_a_size(stage):
    stage.node(memory=1 << 30)

    text = stage.why(stage.group({"memory": 8 << 30}))

    assert "needs 8 GiB memory, but no node has more than 1 GiB memory in all" in text

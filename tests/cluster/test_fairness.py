import pytest

from tests.simulation.stage import states

ZONES = [{"zone": "a"}, {"zone": "b"}]


def served_order(stage, groups):
    order = []
    for _ in groups:
        (placed,) = [each for each in groups if each.state == "CREATED"]
        order.append(groups.index(placed))
        placed.remove()
        stage.run(1.5)
    return order


def test_groups_are_served_in_order_of_arrival_even_across_a_restart(stage):
    stage.node(unit=1)
    groups = []
    for _ in range(10):
        groups.append(stage.group({"unit": 1}))
        stage.run(1)
    stage.restart()
    assert served_order(stage, groups) == list(range(10))


def test_groups_of_different_shapes_are_served_in_order_too(stage):
    stage.node(unit=1, CPU=8)
    groups = [stage.group({"unit": 1, "CPU": cpus}) for cpus in (1, 5, 2, 8, 3)]
    stage.run(60)
    assert served_order(stage, groups) == list(range(5))


def test_priority_goes_before_arrival_and_outlives_its_job(stage):
    stage.node(CPU=1)
    jobs = [stage.job(priority) for priority in (0, -1, 0, 2.5, 10, 2.5)]
    groups = [stage.group(1, by=job, is_detached=True) for job in jobs]
    for group in groups:
        group.owner.exit()
        group.owner = stage.driver
    stage.run()
    stage.restart()
    assert served_order(stage, groups) == [0, 4, 3, 5, 2, 1]


@pytest.mark.parametrize("text", ["high", "", "nan", "inf"])
def test_a_priority_that_is_no_number_warns_that_job_and_counts_as_zero(stage, text):
    stage.node(CPU=2)
    job = stage.job(text)
    group = stage.group(1, by=job)
    stage.group(1, by=job)
    stage.run(5)
    ((job_id, message),) = stage.warnings
    assert (job_id, group.record.priority) == (job.job_id, 0)
    assert f"gcs.priority to {text!r}" in message


def test_a_job_without_groups_is_warned_too(stage):
    job = stage.job("high")
    stage.run(5)
    assert [job_id for job_id, _ in stage.warnings] == [job.job_id]


@pytest.mark.parametrize(("lifetime", "placed_within"), [(0.5, 2), (2, 5), (10, 30), (40, 150)])
def test_a_large_group_is_not_overtaken_for_ever(stage, lifetime, placed_within):
    stage.node(CPU=4)
    small, placed_at = [], {}

    def keep_coming(seconds, until=lambda: False):
        end = stage.now + seconds
        while stage.now < end and not until():
            stage.run(lifetime / 12)
            for group in list(small):
                if group.hosts and stage.now - placed_at.setdefault(group, stage.now) >= lifetime:
                    small.remove(group)
                    group.remove()
            if len(small) < 6 and stage.chance(0.5):
                small.append(stage.group(1))

    keep_coming(3 * lifetime)
    large = stage.group(4)
    keep_coming(placed_within, until=lambda: large.hosts)
    assert large.state == "CREATED"


def test_a_waiting_group_holds_back_only_those_that_compete_with_it(stage):
    lost = stage.node({"zone": "a"}, GPU=1)
    mending = stage.group({"GPU": 1})
    stage.node({"zone": "a"}, GPU=1, CPU=2).run_task(1000, GPU=1, CPU=1)
    stage.node({"zone": "b"}, CPU=1)
    stage.run(0.05)
    stage.lose(lost)
    waiting = stage.group(2)
    behind = stage.group(1, selectors=[{"zone": "a"}])
    elsewhere = stage.group(1)
    assert states(mending, waiting, behind, elsewhere) == [
        "RESCHEDULING",
        "PENDING",
        "PENDING",
        "CREATED",
    ]
    assert f"Room is being kept for {waiting.id.hex()}" in stage.why(behind)


def test_an_infeasible_group_holds_nobody_back(stage):
    stage.node(CPU=2)
    assert states(stage.group(2, 2), stage.group(2)) == ["PENDING", "CREATED"]


def test_an_inner_group_does_not_deadlock_behind_a_queued_one(stage):
    stage.node(CPU=4)
    outer, queued, inner = stage.group(2), stage.group(4), stage.group(2)
    assert inner.state == "PENDING"
    stage.run(stage.settings.group_hold + 0.1)
    assert inner.state == "CREATED"
    inner.remove()
    outer.remove()
    stage.run(0.1)
    assert queued.state == "CREATED"


def test_nothing_is_retried_while_nothing_changes(stage):
    stage.node(CPU=1)
    stage.group(1), stage.group(1), stage.group(8)
    stage.run(10)
    scheduler, passes = stage.cluster.group_scheduler, []
    scheduler._preemptor.begin_pass = lambda: passes.append(stage.now)
    stage.run(120)
    assert passes == []
    stage.node(CPU=8)
    assert passes


@pytest.mark.parametrize(("concurrency", "at_once"), [(32, 5), (2, 2)])
def test_groups_that_do_not_conflict_are_placed_at_once(new_stage, concurrency, at_once):
    stage = new_stage(group_concurrency=concurrency)
    stage.node(CPU=5)
    stage.hold("PrepareBundleResources")
    groups = [stage.group(1) for _ in range(5)]
    assert sum(c.method == "PrepareBundleResources" for c in stage.server.peer_calls) == at_once
    stage.release("PrepareBundleResources")
    stage.run(0.1)
    assert set(states(*groups)) == {"CREATED"}


@pytest.fixture
def slow_tries(monkeypatch):
    """Each try uses up a pass's time, as in a large cluster."""
    monkeypatch.setattr("gcs.cluster.groups.scheduler._SECONDS_PER_PASS", -1)


def test_busy_nodes_do_not_keep_the_end_of_a_long_queue_from_its_turn(stage, slow_tries):
    stage.node(CPU=4, GPU=1).run_task(1000, CPU=4)
    stage.group(1), stage.group(2)
    view, looks = stage.cluster.view, []
    read_reports = view.read_reports

    def find_that_a_task_has_ended():
        yield from read_reports()
        looks.append(stage.now)
        assert len(looks) < 100, "Only the head of the queue is tried"
        view.gained(["CPU"])

    view.read_reports = find_that_a_task_has_ended
    assert stage.group({"GPU": 1}).state == "CREATED"
    assert looks


def test_a_long_queue_that_fits_at_last_is_placed_in_order_over_many_steps(stage, slow_tries):
    groups = [stage.group(1) for _ in range(6)]
    scheduler, left = stage.cluster.group_scheduler, []
    scheduler._preemptor.begin_pass = lambda: left.append(len(scheduler.waiting))
    stage.node(CPU=5)
    stage.settle()
    assert set(left) == {6, 5, 4, 3, 2, 1}
    assert states(*groups) == ["CREATED"] * 5 + ["PENDING"]


def cross_deadlock(stage):
    nodes, groups = [], []
    for _ in range(2):
        nodes.append([stage.node(zone, CPU=1) for zone in ZONES])
        groups.append(stage.group(1, 1, selectors=ZONES, name=f"g{len(groups)}"))
    stage.lose(nodes[0][0], nodes[1][1])
    stage.settle()
    return groups


def test_a_cross_deadlock_is_named_and_by_default_nothing_is_killed(stage):
    older, younger = cross_deadlock(stage)
    assert [len(older.hosts), len(younger.hosts)] == [1, 1]
    assert f"deadlock with 'g1' ({younger.id.hex()})" in stage.why(older)
    assert "deadlock with 'g0'" in stage.why(younger)
    assert "Bundle 0 needs 1 CPU on a node labelled zone=a" in stage.why(older)


def test_with_preemption_the_older_group_of_a_cross_deadlock_becomes_whole(new_stage):
    stage = new_stage(preemption=True)
    older, younger = cross_deadlock(stage)
    assert (older.state, younger.state, younger.hosts) == ("CREATED", "RESCHEDULING", [])
    assert "was in a deadlock" in stage.warnings[-1][1]


def test_a_group_that_only_waits_for_a_whole_one_is_in_no_deadlock(new_stage):
    stage = new_stage(preemption=True)
    lost = [stage.node(ZONES[0], CPU=1) for _ in range(2)]
    stage.node(ZONES[1], CPU=2)
    broken = [stage.group(1, 1, selectors=ZONES) for _ in range(2)]
    stage.node(ZONES[0], CPU=1)
    stage.group(1, selectors=ZONES[:1])
    stage.lose(*lost)
    stage.settle()
    assert not stage.seen["eviction"]
    assert all("deadlock" not in stage.why(each) for each in broken)


@pytest.mark.parametrize(
    ("bundles", "options", "words"),
    [
        ([{"GPU": 1}], {}, "Bundle 0 needs 1 GPU, but no node has any GPU in all"),
        ([3, 3], {}, "Bundles 0, 1 each need 3 CPU, but no node has more than 2 CPU in all"),
        ([1], {"selectors": [{"zone": "z"}]}, "labelled zone=z, but no node has such labels"),
        ([1, 1], {"strategy": "STRICT_SPREAD"}, "a node of its own (STRICT_SPREAD)"),
        ([2], {}, "no node has more than 1.5 CPU free. Groups that hold what it needs: 'first'"),
    ],
)
def test_a_wait_is_explained(stage, bundles, options, words):
    stage.node(CPU=2)
    stage.group(0.5, name="first")
    assert words in stage.why(stage.group(*bundles, **options))

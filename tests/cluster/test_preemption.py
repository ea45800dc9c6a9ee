import pytest

from gcs.cluster.groups.nominations import Nominations
from gcs.protos.peers_pb2 import PrepareBundleResourcesReply, PrepareBundleResourcesRequest
from tests.simulation.stage import Stage, states


@pytest.fixture
def stage():
    return Stage(preemption=True)


def evicted(groups):
    return [index for index, group in enumerate(groups) if group.record.evictions]


def test_by_default_nothing_is_evicted(new_stage):
    stage = new_stage()
    stage.node(CPU=1)
    low, high = stage.group(1), stage.group(1, by=stage.job(9))
    stage.settle()
    assert states(low, high) == ["CREATED", "PENDING"]
    assert "PREEMPTION off" in stage.why(high)


def test_a_victim_goes_back_whole_and_returns_with_its_actors(stage):
    stage.node(CPU=1), stage.node(CPU=1)
    victim = stage.group(1, 1, name="batch")
    hardy, frail = (stage.actor(group=victim, max_actor_restarts=count) for count in (1, 0))
    hardy.workers[0].die()  # It has no restart left.
    stage.run()
    urgent = stage.group(1, by=stage.job(5), name="urgent")
    stage.settle()
    assert (urgent.state, victim.state, victim.hosts) == ("CREATED", "RESCHEDULING", [])
    assert states(hardy, frail) == ["RESTARTING", "DEAD"]
    assert "evicted for 'urgent'" in frail.row.death_cause.actor_died_error_context.error_message
    ((job_id, warning),) = stage.warnings
    assert job_id == stage.driver.job_id
    assert "'batch'" in warning and "priority 5 against its 0" in warning
    urgent.remove()
    stage.run()
    assert states(victim, hardy) == ["CREATED", "ALIVE"]
    assert (hardy.row.num_restarts, hardy.row.num_restarts_due_to_node_preemption) == (2, 1)


def test_an_actor_whose_lease_the_eviction_cancels_is_leased_again(stage):
    stage.node(CPU=1)
    victim, job = stage.group(1), stage.job(5)
    actor = stage.actor(group=victim, wait=0.02)
    urgent = stage.group(1, by=job)
    stage.run(30)
    urgent.remove()
    stage.run()
    assert (actor.state, actor.row.num_restarts) == ("ALIVE", 0)


def test_an_evicted_actor_does_not_start_in_a_bundle_that_is_about_to_go(stage):
    stage.node(CPU=1)
    actor = stage.actor(group=stage.group(1), max_actor_restarts=1)
    stage.hold("RemovePlacementGroupBundles")
    stage.group(1, by=stage.job(5))
    stage.run(30)
    assert (actor.state, actor.workers) == ("RESTARTING", [])


@pytest.mark.parametrize(
    ("residents", "wanted", "expected"),
    [
        # Each resident is (priority, CPUs), and together they fill the node.
        ([(0, 3), (0, 1)], 1, [1]),
        ([(0, 3), (0, 2), (0, 2)], 3, [0]),
        ([(0, 1), (0, 2), (0, 1)], 2, [1]),
        ([(0, 1), (0, 1), (0, 1)], 1, [2]),
        ([(1, 1), (0, 3)], 1, [1]),
        ([(0, 1), (1, 2), (2, 4)], 3, [0, 1]),
        ([(0, 1), (1, 3)], 3, [1]),
        ([(0, 1), (5, 3)], 2, []),
        ([(5, 2), (9, 2)], 1, []),
        ([(0, 1)] * 20 + [(0, 4), (3, 1)], 3, [17, 18, 19]),
    ],
)
def test_the_cheapest_set_of_lower_groups_is_evicted_or_none(stage, residents, wanted, expected):
    stage.node(CPU=sum(cpus for _, cpus in residents))
    groups = [stage.group(cpus, by=stage.job(priority)) for priority, cpus in residents]
    urgent = stage.group(wanted, by=stage.job(5))
    stage.run(0.2)
    assert urgent.state == ("CREATED" if expected else "PENDING")
    # A victim may in turn evict lower groups; those do not count.
    mine = [text for _, text in stage.warnings if f"evicted for {urgent.id.hex()}" in text]
    assert [i for i, g in enumerate(groups) if any(g.id.hex() in text for text in mine)] == expected


def test_among_many_nodes_the_cheapest_is_chosen(stage):
    groups = []
    for index in range(20):
        stage.node(CPU=4)
        groups.append(stage.group(3 if index == 7 else 4))
    assert stage.group(4, by=stage.job(1)).state == "CREATED"
    assert evicted(groups) == [7]


def test_labels_and_strategy_decide_who_is_worth_evicting(stage):
    groups = []
    for zone in "aab":
        stage.node({"zone": zone}, CPU=2)
        groups.append(stage.group(2))
    selectors = [{"zone": "a"}] * 2
    urgent = stage.group(1, 1, by=stage.job(1), strategy="STRICT_SPREAD", selectors=selectors)
    assert (urgent.state, evicted(groups)) == ("CREATED", [0, 1])


def test_nobody_is_evicted_if_tasks_would_still_be_in_the_way(stage):
    stage.node(CPU=4).run_task(20, CPU=2)
    low = stage.group(2)
    high = stage.group(3, by=stage.job(1))
    stage.run(15)
    assert states(low, high) == ["CREATED", "PENDING"]
    stage.run(10)
    assert states(low, high) == ["RESCHEDULING", "CREATED"]


def test_nobody_is_evicted_for_room_that_is_already_on_its_way(stage):
    stage.node(CPU=2)
    low, finished, job = stage.group(1), stage.group(1), stage.job(1)
    stage.hold("report", "RemovePlacementGroupBundles")
    finished.remove()
    high = stage.group(1, by=job)
    for kind in ("RemovePlacementGroupBundles", "report"):
        stage.run(20)
        stage.release(kind)
    stage.run()
    assert (states(low, high), evicted([low])) == (["CREATED", "CREATED"], [])


def test_a_group_that_is_being_placed_is_evicted_once_it_is(stage):
    stage.node(CPU=1)
    stage.hold("CommitBundleResources reply")
    low, high = stage.group(1), stage.group(1, by=stage.job(1))
    stage.run(20)
    stage.release("CommitBundleResources reply")
    stage.run(0.1)
    assert states(low, high) == ["RESCHEDULING", "CREATED"]


def test_evictions_of_one_group_are_capped_across_restarts(new_stage):
    stage = new_stage(preemption=True, max_evictions=2)
    stage.node(CPU=1)
    low, job, outcomes = stage.group(1), stage.job(1), []
    for _ in range(3):
        high = stage.group(1, by=job)
        stage.run()
        outcomes.append(high.state)
        high.remove()
        stage.run()
        stage.restart()
        stage.run()
    assert (outcomes, low.state) == (["CREATED", "CREATED", "PENDING"], "CREATED")


def race_for_the_freed_room(restart):
    """The room comes free in two parts, long apart. Rivals of every lower or equal rank could
    use the first part, among them one that is older than the preemptor."""
    stage = Stage(preemption=True)
    quick, slow = stage.node(CPU=2), stage.node(CPU=2)
    victims, job = [stage.group(2), stage.group(2)], stage.job(5)
    older = stage.group({"CPU": 1, "later": 1}, by=job)
    slow.failing_removals = 10**6
    stage.hold("report")
    preemptor = stage.group(2, 2, by=job)
    rivals = [older, stage.group(1, by=job), stage.group(1), stage.group(1, by=stage.job(-1))]
    stage.run(30)
    quick.total["later"] = 1
    stage.release("report")
    if restart:
        let_go = slow.handlers["ReleaseUnusedBundles"]
        slow.handlers["ReleaseUnusedBundles"] = lambda call: None
        stage.restart()
    quick.changed()
    stage.run(300)
    assert quick.free["CPU"] == 2, "The freed room was taken"
    slow.failing_removals = 0
    if restart:
        for call in list(slow.open_calls):
            let_go(call)
    stage.settle()
    assert preemptor.state == "CREATED"
    assert not any(each.hosts for each in victims + rivals)


@pytest.mark.parametrize("restart", [False, True])
def test_the_freed_room_is_kept_however_late_the_events(restart):
    race_for_the_freed_room(restart)


def test_that_race_is_lost_without_the_claim(monkeypatch):
    monkeypatch.setattr(Nominations, "nominate", lambda *arguments: None)
    monkeypatch.setattr("tests.simulation.checks.Checks._check_eviction", lambda *arguments: ())
    with pytest.raises(AssertionError, match="The freed room was taken"):
        race_for_the_freed_room(restart=False)


def test_the_claim_is_recorded_before_any_write_or_call(stage, monkeypatch):
    stage.node(CPU=1)
    stage.actor(group=stage.group(1))
    server, nominations = stage.server, stage.cluster.group_scheduler._nominations
    job, effects = stage.job(1), []
    stage.hold("CreatePlacementGroup")
    high = stage.group(1, by=job)
    stage.release("CreatePlacementGroup")
    stage.run_until(lambda: high.state == "PENDING")

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*arguments):
            effects.append((name, len(nominations.by_group)))
            return original(*arguments)

        monkeypatch.setattr(owner, name, watched)

    watch(server.store, "put"), watch(server, "call")
    stage.run_until(lambda: effects)  # To the end of the step that decides.
    assert set(effects) == {("put", 1), ("call", 1)}


def test_a_crash_before_the_commit_evicts_nobody_twice(stage):
    stage.node(CPU=1)
    low, job = stage.group(1), stage.job(1)
    stage.hold("CreatePlacementGroup")
    high = stage.group(1, by=job)
    stage.release("CreatePlacementGroup")
    stage.run_until(lambda: stage.seen["eviction"])
    stage.restart()
    assert low.state == "CREATED"
    stage.settle()
    assert (high.state, low.record.evictions) == ("CREATED", 1)


@pytest.fixture
def nominee(stage):
    """Its victim's raylet does not answer."""
    stage.nominated_node = stage.node(CPU=2)
    stage.group(2)
    stage.hold("RemovePlacementGroupBundles")
    group = stage.group(2, by=stage.job(5))
    assert "their room is kept for it" in stage.why(group)
    return group


@pytest.mark.parametrize("ending", ["placed elsewhere", "removed", "node dies"])
def test_a_nomination_ends(stage, nominee, ending):
    {
        "placed elsewhere": lambda: stage.node(CPU=2),
        "removed": nominee.remove,
        "node dies": stage.nominated_node.leave,
    }[ending]()
    stage.run(0.1)
    assert not stage.cluster.group_scheduler.nominated_claims()
    stage.restart()
    assert not stage.cluster.group_scheduler.nominated_claims()


def test_a_higher_priority_may_take_the_room(stage, nominee):
    higher = stage.group(2, by=stage.job(6))
    stage.release("RemovePlacementGroupBundles")
    stage.settle()
    assert states(nominee, higher) == ["PENDING", "CREATED"]


def test_when_a_raylet_gives_the_room_away_the_group_waits_and_then_evicts_elsewhere(stage):
    nodes, victims = [], []
    for _ in range(2):
        nodes.append(stage.node(CPU=2))
        victims.append(stage.group(2))
    stage.hold("report")
    stage.hold("RemovePlacementGroupBundles reply")
    urgent = stage.group(2, by=stage.job(5))
    nodes[1].run_task(1000, CPU=1)
    stage.release("report", "RemovePlacementGroupBundles reply")
    stage.run(2)
    assert evicted(victims) == [1]
    stage.run(2)
    assert (evicted(victims), urgent.hosts) == ([0, 1], nodes[:1])
    stage.settle()


def test_a_nomination_whose_room_a_raylet_gave_away_blocks_nobody_for_ever(stage):
    node = stage.node(CPU=4)
    stage.group(4)
    stage.hold("report", "RemovePlacementGroupBundles reply")
    urgent = stage.group(4, by=stage.job(5))
    node.run_task(100, CPU=1)
    stage.release("report", "RemovePlacementGroupBundles reply")
    small = stage.group(1)
    stage.run(stage.settings.group_hold - 1)
    assert small.state == "PENDING"
    stage.run(3 * stage.settings.group_hold)
    assert states(urgent, small) == ["PENDING", "CREATED"]
    stage.settle(100)
    assert urgent.state == "CREATED"


def test_two_nominees_with_room_left_for_one_do_not_block_each_other(stage):
    node = stage.node(CPU=2)
    stage.group(1), stage.group(1)
    job = stage.job(5)
    stage.hold("report", "RemovePlacementGroupBundles")
    first, second = stage.group(1, by=job), stage.group(1, by=job)
    assert first.record.nominated and second.record.nominated
    stage.hold("RemovePlacementGroupBundles reply")
    stage.release("RemovePlacementGroupBundles")
    stage.run(0.1)
    node.run_task(1000, CPU=1)
    stage.release("report")
    stage.run(1)
    stage.release("RemovePlacementGroupBundles reply")
    stage.run(3 * stage.settings.group_hold)
    assert states(first, second) == ["CREATED", "PENDING"]


def test_a_late_report_that_frees_nothing_still_tells_that_the_room_has_gone(stage):
    taken, _ = stage.node(CPU=2), stage.node(CPU=2)
    stage.group(2, 2)
    stage.hold("report")
    urgent = stage.group(2, 2, by=stage.job(5))
    taken.run_task(1000, CPU=2)
    small = stage.group(1)
    stage.run(30)
    assert urgent.record.nominated
    stage.release("report")
    stage.run(3 * stage.settings.group_hold)
    assert states(urgent, small) == ["PENDING", "CREATED"]


def test_a_nomination_that_a_higher_priority_spoils_blocks_nobody_for_ever(stage, nominee):
    job = stage.job(6)
    higher = stage.group(1, by=job)
    stage.release("RemovePlacementGroupBundles")
    small = stage.group(1)
    stage.settle()
    assert states(nominee, higher, small) == ["PENDING", "CREATED", "CREATED"]


def test_a_nominee_that_loses_another_bundle_for_good_blocks_nobody_for_ever(stage):
    lost = [stage.node(CPU=1), stage.node(GPU=1)]
    urgent = stage.group(1, {"GPU": 1}, by=stage.job(5))
    stage.node(CPU=1)
    victim = stage.group(1)
    stage.hold("RemovePlacementGroupBundles")
    stage.lose(lost[0])
    assert urgent.record.nominated
    stage.lose(lost[1])
    stage.release("RemovePlacementGroupBundles")
    stage.settle()
    assert states(urgent, victim) == ["RESCHEDULING", "CREATED"]


@pytest.mark.parametrize("is_nominee", [False, True])
def test_a_group_that_its_raylet_keeps_refusing_blocks_nobody_for_ever(stage, is_nominee):
    node = stage.node(GPU=1)
    if is_nominee:
        stage.group({"GPU": 0.5})
    prepare = node.handlers["PrepareBundleResources"]

    def refuse_a_whole_gpu(call):  # As when tasks hold a part of each.
        (bundle,) = PrepareBundleResourcesRequest.FromString(call.request).bundle_specs
        if bundle.unit_resources["GPU"] == 1:
            call.answer(PrepareBundleResourcesReply(success=False))
        else:
            prepare(call)

    node.handlers["PrepareBundleResources"] = refuse_a_whole_gpu
    urgent = stage.group({"GPU": 1}, by=stage.job(5))
    small = stage.group({"GPU": 0.5})
    stage.run(120)
    assert states(urgent, small) == ["PENDING", "CREATED"]


def test_a_restart_forgets_a_nomination_that_its_group_has_used_in_part(stage):
    nodes = [stage.node(CPU=1), stage.node(GPU=1)]
    group = stage.group(1, {"GPU": 1})
    stage.lose(nodes[1])
    stage.node(CPU=1)
    cluster = stage.cluster
    # The row is like this while a failed placement rolls back.
    host = cluster.view.by_node[nodes[0].id]
    cluster.group_scheduler._nominations.nominate(group.record, {0: host}, {host: {"CPU": 10_000}})
    stage.run(0.05)
    stage.restart()
    assert not group.record.nominated

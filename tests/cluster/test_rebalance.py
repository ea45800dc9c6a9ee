from collections import Counter

import pytest

from gcs.base.errors import BadRequestError
from gcs.protos.actors_pb2 import SchedulingStrategy
from tests.simulation.driver import ActorHandle
from tests.simulation.operator import command, move, plan

CPU = {"CPU": 1}
ONLY_ZONE_A = {
    "label_constraints": [{"label_key": "zone", "operator": 1, "label_values": ["a"]}],
}


def fill(stage, counts, cpus=8, **options):
    """Nodes with so many one-CPU actors each."""
    job, nodes, actors = stage.job(movable=True), [], []
    for count in counts:
        nodes.append(stage.node(CPU=cpus))
        options.setdefault("max_actor_restarts", 1)
        actors += [stage.actor(CPU, by=job, **options) for _ in range(count)]
        nodes[-1].tasks["CPU"] = cpus - count
    for node in nodes:
        node.tasks.clear()
        node.changed()
    stage.run()
    return nodes, actors


def apply(stage, strategy, **options):
    moves = plan(stage, strategy, **options)["moves"]
    for planned in moves:
        assert move(stage, planned) is None
        stage.run()
    stage.settle(1)
    return len(moves)


def counts(nodes):
    return [len(node.workers) for node in nodes]


@pytest.mark.parametrize(
    ("before", "after", "moves"),
    [([8, 0], [4, 4], 4), ([6, 6, 0], [4, 4, 4], 4), ([3, 2], [3, 2], 0), ([1, 0], [1, 0], 0)],
)
def test_spread_evens_out_load_with_the_fewest_moves(stage, before, after, moves):
    nodes, _ = fill(stage, before)
    assert (apply(stage, "spread"), counts(nodes)) == (moves, after)
    assert apply(stage, "spread") == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([5, 1, 2, 0], [8, 0, 0, 0]),
        ([1, 2], [0, 3]),
        ([6, 3, 0], [6, 3, 0]),
        ([4, 4], [4, 4]),
        ([7, 2, 7], [8, 0, 8]),
    ],
)
def test_compact_empties_whole_light_nodes_or_leaves_them(stage, before, after):
    nodes, _ = fill(stage, before)
    apply(stage, "compact")
    assert counts(nodes) == after
    assert apply(stage, "compact") == 0


def test_a_plan_changes_nothing_and_says_what_a_move_loses(stage):
    fill(stage, [4, 0])
    seen = Counter(stage.seen)
    planned = plan(stage, "spread")
    assert not stage.server.store.changes
    stage.run()
    assert stage.seen == seen
    assert [(n["load_before"], n["load_after"]) for n in planned["nodes"]] == [
        (0.5, 0.25),
        (0, 0.25),
    ]
    assert "loses its state" in planned["loses"]


def test_a_move_uses_up_no_restart(stage):
    _, actors = fill(stage, [2, 0])
    apply(stage, "spread")
    (moved,) = [each for each in actors if each.row.num_restarts]
    moved.workers[0].die()
    stage.run()
    assert (moved.state, moved.row.num_restarts) == ("ALIVE", 2)


def strategy_number(number):
    return {"scheduling_strategy": SchedulingStrategy.FromString(bytes([number << 3 | 2, 0]))}


@pytest.mark.parametrize(
    "obstacle",
    [
        "not set gcs.rebalance",
        "max_restarts=0",
        "affinity",
        "affinity to nodes",
        "owns actors",
        "owns placement",
    ],
)
@pytest.mark.parametrize("strategy", ["spread", "compact"])
def test_an_actor_that_may_not_move_stays(stage, strategy, obstacle):
    node = stage.node(CPU=8)
    soft = {"node_affinity_scheduling_strategy": {"node_id": node.id, "soft": True}}
    spec = {"affinity": {"scheduling_strategy": soft}, "affinity to nodes": strategy_number(5)}
    job = stage.job(movable="rebalance" not in obstacle)
    restarts = int("max_restarts" not in obstacle)
    for _ in range(2):
        actor = stage.actor(CPU, by=job, spec=spec.get(obstacle), max_actor_restarts=restarts)
        (worker,) = actor.workers
        worker.job_id, worker.actors = job.job_id, {}
        if obstacle == "owns actors":
            child = ActorHandle(worker, {"GPU": 1})
            stage.checks.handles[child.id] = child
        elif obstacle == "owns placement":
            stage.group({"GPU": 1}, by=worker, creator_actor_id=actor.id, creator_actor_dead=False)
    stage.node(CPU=100).run_task(1000, CPU=60 if strategy == "compact" else 1)
    stage.run()
    planned = plan(stage, strategy)
    assert planned["moves"] == []
    assert any(obstacle in each for each in planned["obstacles"])


def test_groups_and_drivers_keep_their_nodes(stage):
    job = stage.job(movable=True)
    stage.node(CPU=8)
    stage.actor(CPU, by=job, group=stage.group(2), max_actor_restarts=1)
    stage.job(on=stage.node(CPU=8, other=8))
    stage.actor({"other": 1}, by=job, max_actor_restarts=1)
    assert list(plan(stage, "spread")["obstacles"]) == [
        "An actor stays because it runs in a placement group"
    ]
    planned = plan(stage, "compact")
    assert (planned["moves"], len(planned["obstacles"])) == ([], 2)


def test_moves_respect_labels_and_room_kept_for_a_group(stage):
    job = stage.job(movable=True)
    stage.node({"zone": "a"}, CPU=4)
    for _ in range(4):
        stage.actor(CPU, by=job, spec={"label_selector": ONLY_ZONE_A}, max_actor_restarts=1)
    stage.node({"zone": "b"}, CPU=4)
    target = stage.node({"zone": "a"}, CPU=8, GPU=1)
    assert {each["target"] for each in plan(stage, "spread")["moves"]} == {target.id.hex()}
    target.run_task(100, GPU=1)
    stage.run(0.1)
    stage.group({"CPU": 8, "GPU": 1})
    assert plan(stage, "spread")["moves"] == []


def test_compact_leaves_actors_that_ask_to_be_spread(stage):
    fill(stage, [1, 2], spec=strategy_number(3))
    assert plan(stage, "compact")["moves"] == []


def test_a_capped_plan_never_half_empties_a_node(stage):
    fill(stage, [3, 1, 2])
    planned = plan(stage, "compact", max_moves=2)
    assert (len(planned["moves"]), planned["cut_short"]) == (1, True)


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda actor, target: actor.kill(), "no longer runs"),
        (lambda actor, target: target.leave(), "target is gone"),
        (lambda actor, target: target.run_task(100, CPU=8), "no longer has room"),
    ],
)
def test_a_stale_move_is_refused(stage, change, refusal):
    nodes, actors = fill(stage, [2, 0])
    (planned,) = plan(stage, "spread")["moves"]
    change(next(each for each in actors if each.id.hex() == planned["actor_id"]), nodes[1])
    stage.run()
    assert refusal in move(stage, planned)


def test_an_actor_whose_target_fills_up_starts_elsewhere(stage):
    nodes, _ = fill(stage, [2, 0])
    assert move(stage, plan(stage, "spread")["moves"][0]) is None
    nodes[1].run_task(100, CPU=8)
    stage.settle()
    assert counts(nodes) == [2, 0]


@pytest.mark.parametrize(
    "arguments", [{"strategy": "shuffle"}, {"max_moves": 0}, {"tolerance": -1}, {"below": 2}]
)
def test_bad_arguments_are_refused(stage, arguments):
    with pytest.raises(BadRequestError):
        plan(stage, **{"strategy": "spread"} | arguments)


@pytest.mark.parametrize(("gives_up", "after"), [(False, [3, 1]), (True, [4, 0])])
def test_a_move_waits_for_unread_reports_unless_its_caller_gives_up(
    stage, monkeypatch, gives_up, after
):
    nodes, _ = fill(stage, [4, 0])
    planned = plan(stage, "spread")["moves"][0]
    is_read = []

    def read_reports():
        while not is_read:
            yield

    monkeypatch.setattr(stage.cluster.view, "read_reports", read_reports)
    operator = stage.job()
    command(operator, "MoveActor", **{k: planned[k] for k in ("actor_id", "source", "target")})
    stage.after_step.append(lambda: len(stage.env.resumable) and end_wait())

    def end_wait():
        assert is_read or not stage.env.counters["actors_moved"]
        if gives_up and not is_read:
            operator.vanish()
        is_read.append(True)

    stage.run(5)

    assert is_read
    assert counts(nodes) == after

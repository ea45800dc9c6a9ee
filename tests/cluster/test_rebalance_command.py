"""`gcs rebalance` against the simulated cluster, whose time passes when the command sleeps."""

import json
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from gcs.base.sliced import run_to_end
from gcs.cli import rebalance
from gcs.services.catalog import rebalance_service
from gcs.services.rebalance import ActorArguments
from tests.cluster.test_rebalance import counts, fill
from tests.simulation.operator import plan


@pytest.fixture
def run(stage, monkeypatch):
    def ask(method, timeout=None, **arguments):
        service = rebalance_service(stage.env, stage.cluster)
        if method == "PlanRebalance":
            return plan(stage, **arguments)
        if method == "LocateActor":
            return service.locate(ActorArguments(**arguments), None)
        move_ids = (bytes.fromhex(arguments[name]) for name in ("actor_id", "source", "target"))
        return run_to_end(service.move(*move_ids))

    monkeypatch.setattr(rebalance, "Remote", lambda address: SimpleNamespace(ask=ask))
    clock = SimpleNamespace(sleep=stage.run, monotonic=lambda: stage.now)
    monkeypatch.setattr(rebalance, "time", clock)
    return lambda *arguments: CliRunner().invoke(rebalance.command, arguments)


def outcomes(result):
    return [move["outcome"] for move in json.loads(result.stdout)["moves"]]


def test_without_apply_it_only_prints(stage, run):
    nodes, _ = fill(stage, [4, 0])
    stage.actor({"CPU": 1})
    result = run()
    stage.run()
    assert (result.exit_code, stage.env.counters["actors_moved"]) == (0, 0)
    for words in ("by spread: ", nodes[1].id.hex()[:12], "loses its state", "Add --apply"):
        assert words in result.stdout


def test_an_empty_plan_says_why(stage, run):
    stage.node(CPU=2)
    stage.actor({"CPU": 1})
    assert run("--apply").stdout.splitlines() == [
        "Moves planned by spread: none.",
        "An actor stays because its job has not set gcs.rebalance (1).",
    ]


def test_only_a_few_actors_are_down_at_a_time(stage, run):
    nodes, actors = fill(stage, [8, 0])
    down = []
    stage.after_step.append(lambda: down.append(sum(a.state != "ALIVE" for a in actors)))
    result = run("--apply", "--at-once", "2", "--json")
    assert (result.exit_code, outcomes(result)) == (0, ["moved"] * 4)
    assert (max(down), counts(nodes)) == (2, [4, 4])


def test_no_move_starts_after_one_has_failed(stage, run):
    nodes, _ = fill(stage, [6, 0])
    stage.hold("PushTask")
    result = run("--apply", "--at-once", "1", "--timeout", "5", "--json")
    assert (result.exit_code, outcomes(result)) == (1, ["failed", "skipped", "skipped"])
    assert counts(nodes)[0] == 5


def test_a_target_that_fills_up_is_reported(stage, run):
    nodes, _ = fill(stage, [4, 0])
    stage.on_kill.append(lambda worker: nodes[1].run_task(100, CPU=8))
    result = run("--apply", "--at-once", "1", "--json")
    assert (result.exit_code, outcomes(result)) == (1, ["restarted", "skipped"])
    assert "2 of 2 moves did not go as planned" in result.stderr

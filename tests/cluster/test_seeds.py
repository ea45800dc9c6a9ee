"""`SIMULATION_SEED=7 pytest tests/cluster/test_seeds.py` replays one run."""

import gc
import os

import pytest

from tests.simulation.scenario import Scenario
from tests.simulation.server import Server, pause_passes

_REPLAY = os.environ.get("SIMULATION_SEED")
_CI_SEEDS = 40


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("gcs.ports.resumable._SLICE_ITEMS", 2)
    monkeypatch.setattr("gcs.base.sliced._BATCH_ITEMS", 2)


def simulate(seed):
    scenario = Scenario(seed)
    try:
        scenario.run()
    except Exception as error:
        print("\n".join(scenario.world.trace))
        error.add_note(f"Replay it with SIMULATION_SEED={seed}")
        raise
    return scenario.world


@pytest.mark.parametrize("seed", [int(_REPLAY)] if _REPLAY else range(_CI_SEEDS))
def test_invariants_hold_and_all_work_settles(seed):
    simulate(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(_CI_SEEDS, 600, _CI_SEEDS))
def test_many_more_seeds(first):
    for seed in range(first, first + _CI_SEEDS):
        simulate(seed)


@pytest.mark.parametrize(
    "seed", [1000, *(pytest.param(each, marks=pytest.mark.slow) for each in range(1001, 1020))]
)
def test_they_hold_when_the_cluster_changes_in_the_middle_of_a_choice(monkeypatch, seed):
    pause_passes(monkeypatch, 0.005)
    simulate(seed)


@pytest.mark.parametrize("seed", [1, 3])
def test_what_ends_is_freed_without_the_collector(monkeypatch, seed):
    """The server puts off full collections. One that has stopped is a cycle, so none is let go."""
    servers, start = [], Server.__init__
    monkeypatch.setattr(Server, "__init__", lambda *given: servers.append(given) or start(*given))
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        world = simulate(seed)
        gc.collect()
        kinds = {type(each) for each in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert world.trace
    ours = {each.__module__ for each in kinds if each.__module__.startswith("gcs.")}
    assert not {module for module in ours if not module.startswith("gcs.protos.")}


def test_a_seed_repeats_its_run():
    assert simulate(1).trace == simulate(1).trace != simulate(2).trace


@pytest.mark.slow
def test_the_runs_meet_every_kind_of_fault():
    unseen = {
        *("transaction lost", "store error", "repeat", "refusal", "unreported exit", "node death"),
        *("prepare refused", "eviction", "move", "SetQuota", "Evict"),
    }
    for seed in range(100):
        if not (unseen := unseen - simulate(seed).seen.keys()):
            break
    assert not unseen

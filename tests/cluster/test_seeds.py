"""`SIMULATION_SEED=7 pytest tests/cluster/test_seeds.py` replays one run."""

import os

import pytest

from tests.simulation.scenario import Scenario
from tests.simulation.server import pause_passes

_REPLAY = os.environ.get("SIMULATION_SEED")
_CI_SEEDS = 40


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("gcs.ports.resumable._SLICE_ITEMS", 2)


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

"""Every scenario does its work on our server within its budget, at the CI scale."""

import tomllib

import pytest

from benchmarks import ROOT
from benchmarks.budgets import CI_SCALE, budget_bytes
from benchmarks.job import Job
from benchmarks.results import OURS, RAY
from benchmarks.scenarios import SCENARIOS
from benchmarks.sizes import mib, parse_size

STATED = tomllib.loads((ROOT / "benchmarks/budgets.toml").read_text())["peak_rss"]
LONG = {
    "real_ray",
    "stampede",
    "churn",
    "noisy_neighbour",
    "lost_nodes",
    "mid_cluster_shared",
    "restart",
    "failover",
    "group_scaling",
    "mid_cluster",
    "slow_loads",
    "spills",
    "huge_cluster",
    "huge_job",
    "large_groups",
    "unequal_group",
    "crowded_node",
    "large_values",
}


@pytest.mark.parametrize(
    "scenario",
    [pytest.param(name, marks=[pytest.mark.slow] * (name in LONG)) for name in SCENARIOS],
)
def test_peak_rss_is_within_budget(scenario, tmp_path):
    run = Job(tmp_path, CI_SCALE, "test").run(scenario, OURS)

    assert run.error is None, run.error
    assert run.figures.peak_rss_bytes <= budget_bytes(scenario, CI_SCALE), (
        f"peak {mib(run.figures.peak_rss_bytes)} MiB; for the cause, run "
        f'make bench ARGS="{scenario} --scale {CI_SCALE}"'
    )
    assert run.figures.status.keys() == {"start", "near_peak", "rest"}
    if not (SCENARIOS[scenario].restarts or SCENARIOS[scenario].overloads):
        assert run.figures.retried_calls == 0


def test_rays_own_server_accepts_the_fleet_and_has_no_budget(tmp_path):
    run = Job(tmp_path, CI_SCALE, "test").run("aging", RAY)

    assert run.error is None, run.error
    assert run.budget_bytes is None
    assert run.figures.peak_rss_bytes > run.figures.start_rss_bytes


def test_budgets_and_scenarios_match():
    assert STATED.keys() == SCENARIOS.keys()


def test_a_budget_follows_the_scale_between_its_stated_sizes():
    small, full = (parse_size(STATED["many_actors"][size]) for size in ("ci", "full"))

    assert budget_bytes("many_actors", CI_SCALE / 2) == small
    assert budget_bytes("many_actors", (1 + CI_SCALE) / 2) == pytest.approx((small + full) / 2)
    assert budget_bytes("many_actors", 1) == full
    assert budget_bytes("many_actors", 2) > full


def test_ten_times_the_history_gets_no_larger_budget():
    assert budget_bytes("aging", 10) == budget_bytes("aging", 1)

"""The job catches a server that wastes memory, and names the cause in the same run."""

import pytest

from benchmarks.budgets import CI_SCALE
from benchmarks.results import Results

SLOTS = "gcs/transport/grpc_server.py:post_call_slots"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def healthy(run_module, tmp_path_factory):
    directory = tmp_path_factory.mktemp("healthy")
    job = run_module("benchmarks", "idle", "--scale", CI_SCALE, "--profile", "--output", directory)
    return job, directory


@pytest.fixture(scope="module")
def bloated(run_module, tmp_path_factory, healthy):
    directory = tmp_path_factory.mktemp("bloated")
    arguments = ["idle", "--scale", CI_SCALE, "--baseline", healthy[1], "--output", directory]
    return run_module("benchmarks", *arguments, MAX_CONCURRENT_CALLS="50000"), directory


def first_row_under(title, output):
    _, _headings, _rule, row, *_ = output[output.index(title) :].splitlines()
    return row


def test_default_settings_pass(healthy):
    job, _ = healthy
    assert job.returncode == 0, job.stdout + job.stderr


def test_too_many_call_slots_break_the_budget(bloated):
    job, directory = bloated

    assert job.returncode == 1, job.stdout + job.stderr
    assert "idle broke its budget" in job.stdout
    assert [run.is_over_budget for run in Results.load(directory).runs] == [True]


def test_the_report_names_the_slots_as_the_largest_site_and_the_largest_growth(bloated):
    job, directory = bloated

    assert SLOTS in first_row_under("largest allocation sites", job.stdout)
    assert SLOTS in first_row_under("largest growth", job.stdout)
    assert SLOTS in (directory / "report.html").read_text()


def test_a_broken_budget_leaves_flame_graphs_unasked(bloated):
    _, directory = bloated
    profile = Results.load(directory).profiles["idle"]

    assert profile.errors == []
    texts = {title: (directory / path).read_text() for title, path in profile.files.items()}
    assert "post_call_slots" in texts["Memory flame graph"]
    assert "post_call_slots" in texts["Allocation sites"]
    # Samples may miss one short call, but every one of the main thread has this frame.
    assert "main (gcs/server/__main__.py:" in texts["CPU flame graph"]


def test_compare_flags_the_regression_and_its_site(run_module, healthy, bloated):
    compared = run_module("benchmarks.compare", healthy[1], bloated[1], "--only", "rss")

    assert compared.returncode == 1, compared.stdout + compared.stderr
    assert SLOTS in first_row_under("largest growth", compared.stdout)

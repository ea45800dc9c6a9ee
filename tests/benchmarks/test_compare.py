import shutil
import subprocess
import sys

import pytest

from benchmarks import ROOT, compare
from benchmarks.budgets import CI_SCALE
from benchmarks.results import Results
from tests.benchmarks.samples import failed_run, results_of, run_of


@pytest.fixture
def exit_code(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["compare", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            compare.main()
        return stopped.value.code

    return run


@pytest.fixture
def saved(tmp_path):
    def save(*all_results):
        directories = [tmp_path / str(index) for index in range(len(all_results))]
        for directory, results in zip(directories, all_results, strict=True):
            directory.mkdir()
            results.save(directory)
        return directories

    return save


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([run_of(100)], [run_of(109)], 0),
        ([run_of(100)], [run_of(50)], 0),
        ([run_of(100)], [run_of(111)], 1),
        ([run_of(100)], [run_of(100, cpu_s=13)], 1),
        ([run_of(100, cpu_s=0.1)], [run_of(100, cpu_s=0.2)], 0),
        ([run_of(100)], [run_of(100), run_of(300), run_of(101)], 0),
        ([run_of(100)], [failed_run()], 125),
        ([failed_run()], [run_of(100)], 128),
    ],
    ids=["noise", "better", "rss", "cpu", "tiny cpu", "median", "after fails", "before fails"],
)
def test_exit_codes_suit_git_bisect(exit_code, saved, before, after, expected):
    assert exit_code(*saved(results_of(*before), results_of(*after))) == expected


def test_only_one_figure_can_be_judged(exit_code, saved):
    paths = saved(results_of(run_of(100)), results_of(run_of(100, cpu_s=20)))
    assert exit_code(*paths, "--only", "rss") == 0


def test_sites_are_ranked_by_growth_and_not_by_size(exit_code, saved, capsys):
    before = results_of(run_of(100), sites_mib={"large": 90, "shrunk": 5})
    after = results_of(run_of(130), sites_mib={"large": 92, "new": 30, "shrunk": 1})

    assert exit_code(*saved(before, after)) == 1
    growth = capsys.readouterr().out.partition("largest growth")[2]
    assert growth.index("new") < growth.index("large")
    assert "shrunk" not in growth


def test_a_mistaken_command_stops_a_bisection(exit_code, saved, tmp_path, capsys):
    full, half = saved(results_of(run_of(100)), results_of(run_of(100), scale=0.5))
    (tmp_path / "other.json").write_text("{}")

    for arguments, message in [
        ((full, half), "scales differ"),
        ((full, full, "idle"), "same scenarios"),
        ((full, tmp_path / "absent.json"), "cannot read"),
        ((full, tmp_path / "other.json"), "does not hold benchmark results"),
        (("no-such-revision", "HEAD"), "neither a results file nor a revision"),
    ]:
        assert exit_code(*arguments) == 128
        assert message in capsys.readouterr().err


def test_each_revision_runs_its_own_server(exit_code, tmp_path, monkeypatch):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "gcs", repository / "gcs", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(compare, "ROOT", repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    subprocess.run([*git, "commit", "-qm", "Work"], check=True)
    (repository / "gcs/__init__.py").write_text("raise SystemExit(7)")
    subprocess.run([*git, "commit", "-qam", "Break"], check=True)

    output = tmp_path / "output"
    assert exit_code("HEAD~", "HEAD", "kv", "--scale", CI_SCALE, "--output", output) == 125
    assert Results.load(output / "before").runs[0].error is None
    assert "exited with status 7" in Results.load(output / "after").runs[0].error

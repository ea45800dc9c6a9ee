"""`python -m benchmarks.compare`: flag regressions between two results or two git revisions."""

import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import click

from benchmarks import ROOT, options
from benchmarks.job import Job, new_results_directory
from benchmarks.report import console, tables
from benchmarks.results import OURS, Figures, Results
from benchmarks.scenarios import SCENARIOS
from benchmarks.sizes import MIB


class Verdict(IntEnum):
    """Exit codes, as `git bisect run` reads them."""

    GOOD = 0
    REGRESSED = 1
    UNTESTABLE = 125
    ABORT = 128


@dataclass(frozen=True)
class Metric:
    """It regresses when it grows by more than both the share and the amount."""

    title: str
    read: Callable[[Figures], float]
    tolerated_share: float
    tolerated_amount: float


METRICS = {
    "rss": Metric("Peak RSS (MiB)", lambda figures: figures.peak_rss_bytes / MIB, 0.10, 4),
    "cpu": Metric("Server CPU (s)", lambda figures: figures.server_cpu_s, 0.25, 0.5),
}


@dataclass(frozen=True)
class Change:
    scenario: str
    metric: Metric
    before: float
    after: float

    @property
    def is_regression(self) -> bool:
        tolerated = max(self.before * self.metric.tolerated_share, self.metric.tolerated_amount)
        return self.after - self.before > tolerated


def changes(before: Results, after: Results, scenario: str, metrics: list[Metric]) -> list[Change]:
    found = []
    for metric in metrics:
        old, new = (results.median(scenario, OURS, metric.read) for results in (before, after))
        if old is not None and new is not None:
            found.append(Change(scenario, metric, old, new))
    return found


@click.command()
@click.argument("before")
@click.argument("after")
@options.scenarios
@options.scale
@options.repeat
@options.output
@click.option("--only", type=click.Choice(list(METRICS)), help="Judge by this figure alone.")
def compare(
    before: str,
    after: str,
    scenarios: tuple[str, ...],
    scale: float,
    repeat: int,
    output: Path | None,
    only: str | None,
) -> Verdict:
    """Compare two results (files or folders), or measure and compare two git revisions.

    Exits with 0 if nothing regressed, 1 if something did, 125 if AFTER could not be measured, and
    128 if the comparison itself is impossible.
    """
    metrics = [METRICS[only]] if only else list(METRICS.values())
    if Path(before).exists() or Path(after).exists():
        old, new = options.load_results(before), options.load_results(after)
    else:
        directory = output or new_results_directory()
        with tempfile.TemporaryDirectory() as scratch:
            jobs = [
                _job_for(revision, Path(scratch, side), directory / side, scale)
                for side, revision in (("before", before), ("after", after))
            ]
            _measure(jobs, scenarios or tuple(SCENARIOS), repeat)
        old, new = (job.results for job in jobs)
    return _judge(old, new, scenarios, metrics)


def _job_for(revision: str, tree: Path, directory: Path, scale: float) -> Job:
    """Only the server comes from the revision. The fleet is this checkout's for both."""
    try:
        commit = _git("rev-parse", "--short", "--verify", f"{revision}^{{commit}}").decode().strip()
    except subprocess.CalledProcessError:
        raise click.UsageError(f"{revision} is neither a results file nor a revision.") from None
    tree.mkdir()
    subprocess.run(["tar", "-xC", tree], input=_git("archive", commit), check=True)
    # Without this, a revision that has no server would silently run the installed one.
    (tree / "gcs").mkdir(exist_ok=True)
    (tree / "gcs" / "__init__.py").touch()
    return Job(directory, scale, commit, tree)


def _git(*arguments: str) -> bytes:
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=True).stdout


def _measure(jobs: list[Job], scenarios: tuple[str, ...], repeat: int) -> None:
    for scenario in scenarios:
        for job in jobs * repeat:
            job.run(scenario, OURS)
        memory = changes(jobs[0].results, jobs[1].results, scenario, [METRICS["rss"]])
        if any(change.is_regression for change in memory):
            for job in jobs:
                job.profile(scenario)


def _judge(
    before: Results, after: Results, wanted: tuple[str, ...], metrics: list[Metric]
) -> Verdict:
    if before.scale != after.scale:
        raise click.UsageError(f"The scales differ: {before.scale:g} and {after.scale:g}.")
    shared = [s for s in after.scenarios if before.runs_of(s, OURS) and after.runs_of(s, OURS)]
    if not shared or not set(wanted) <= set(shared):
        raise click.UsageError("Both results must hold our server's runs of the same scenarios.")
    scenarios = list(wanted) or shared
    found = [change for s in scenarios for change in changes(before, after, s, metrics)]
    console.show_table(_change_table(found, f"{before.revision} to {after.revision}"))

    regressed = dict.fromkeys(change.scenario for change in found if change.is_regression)
    for scenario in regressed:
        if table := tables.site_growth(after, before, scenario):
            console.show_table(table)
        else:
            print(f"{scenario}: to see which allocation sites grew, run both with --profile.")

    before_failed, after_failed = (_failures(results, scenarios) for results in (before, after))
    for failure in (*before_failed, *after_failed):
        print(failure)
    if regressed:
        return Verdict.REGRESSED
    if before_failed:
        return Verdict.ABORT
    return Verdict.UNTESTABLE if after_failed else Verdict.GOOD


def _failures(results: Results, scenarios: list[str]) -> list[str]:
    return [
        f"{scenario} failed at {results.revision}: {run.error}"
        for scenario in scenarios
        for run in results.runs_of(scenario, OURS)
        if run.error
    ]


def _change_table(found: list[Change], title: str) -> tables.Table:
    rows = [
        [
            change.scenario,
            change.metric.title,
            f"{change.before:,.2f}",
            f"{change.after:,.2f}",
            f"{change.after / change.before - 1:+.0%}",
            "REGRESSED" if change.is_regression else "ok",
        ]
        for change in found
    ]
    return tables.Table(title, ["Scenario", "Figure", "Before", "After", "Change", ""], rows, 2)


def main() -> None:
    """Python's and click's own exit codes, 1 and 2, would make a bisection blame the commit."""
    try:
        sys.exit(compare(prog_name="python -m benchmarks.compare", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        print("Interrupted.", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.exit(Verdict.ABORT)


if __name__ == "__main__":
    main()

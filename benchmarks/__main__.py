"""`python -m benchmarks`: run scenarios, report them, and fail above a budget."""

import sys
from pathlib import Path

import click

from benchmarks import options
from benchmarks.job import Job, new_results_directory, working_revision
from benchmarks.report import console, html
from benchmarks.results import OURS, RAY, Results
from benchmarks.scenarios import SCENARIOS
from benchmarks.sizes import parse_size


@click.command(epilog=f"Scenarios: {', '.join(SCENARIOS)}.")
@options.scenarios
@options.scale
@options.repeat
@options.output
@click.option("--against-ray", is_flag=True, help="Run Ray's server too, and print ratios.")
@click.option("--only-ray", is_flag=True, help="Run Ray's server instead of ours.")
@click.option("--budget", type=parse_size, metavar="SIZE", help="Use this budget, such as 96MiB.")
@click.option("--profile", is_flag=True, help="Profile every scenario, in separate runs.")
@click.option(
    "--baseline",
    type=options.load_results,
    metavar="RESULTS",
    help="Earlier profiled results, against which to show each allocation site's growth.",
)
def main(
    scenarios: tuple[str, ...],
    scale: float,
    repeat: int,
    output: Path | None,
    against_ray: bool,
    only_ray: bool,
    budget: int | None,
    profile: bool,
    baseline: Results | None,
) -> None:
    """Run SCENARIOS, or all of them. Exits with 1 if one fails or breaks its peak-RSS budget."""
    if only_ray and (against_ray or profile or budget is not None):
        raise click.UsageError("--only-ray excludes --against-ray, --profile and --budget.")
    servers = [RAY] if only_ray else [OURS, RAY] if against_ray else [OURS]
    job = Job(output or new_results_directory(), scale, working_revision())
    for scenario in dict.fromkeys(scenarios or SCENARIOS):
        able = [each for each in servers if each == OURS or not SCENARIOS[scenario].is_ours_only]
        runs = [job.run(scenario, server, budget) for _ in range(repeat) for server in able]
        if profile or any(run.is_over_budget for run in runs):
            job.profile(scenario)

    results = job.results
    report = html.write(results, baseline, job.directory)
    console.show(results, baseline)
    print(f"\nResults: {job.directory / 'results.json'}\nReport:  {report}")
    has_failed = any(run.error or run.is_over_budget for run in results.runs)
    sys.exit(1 if has_failed or any(p.errors for p in results.profiles.values()) else 0)


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")

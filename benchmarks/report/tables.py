"""The tables that the terminal and the HTML page both show. Figures are medians over runs."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

from benchmarks.harness.profiles import growth
from benchmarks.results import OURS, RAY, Figures, Results, ServerName
from benchmarks.sizes import MIB, mib

_SITES_SHOWN = 12
_NONE = "-"


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # The columns after these hold numbers.


def summary(results: Results) -> Table:
    rows = []
    for scenario in results.scenarios:
        for server in servers_of(results, scenario):
            runs = results.runs_of(scenario, server)
            sizes = [
                results.median(scenario, server, attrgetter(f"{name}_bytes"))
                for name in ("peak_rss", "start_rss", "rest_rss", "disk")
            ]
            peak, *others = (_NONE if size is None else mib(size) for size in sizes)
            budget = _NONE if runs[0].budget_bytes is None else mib(runs[0].budget_bytes)
            times = [
                _number(results.median(scenario, server, attrgetter(name)))
                for name in ("server_cpu_s", "seconds")
            ]
            outcome = "OVER BUDGET" if any(run.is_over_budget for run in runs) else "ok"
            outcome = "FAILED" if any(run.error for run in runs) else outcome
            rows.append([scenario, server, outcome, peak, budget, *others, *times])
    headings = ["Scenario", "Server", "Outcome", "Peak", "Budget", "At start", "At rest", "Disk"]
    return Table("RSS and disk in MiB", [*headings, "CPU (s)", "Took (s)"], rows, 3)


def ratios(results: Results) -> Table | None:
    def ratio(scenario: str, figure: Callable[[Figures], float]) -> str:
        ours, rays = (results.median(scenario, server, figure) for server in (OURS, RAY))
        return f"{ours / rays:.2f}" if ours is not None and rays else _NONE

    names = ("peak_rss_bytes", "rest_rss_bytes", "server_cpu_s", "seconds")
    rows = [
        [scenario, *(ratio(scenario, attrgetter(name)) for name in names)]
        for scenario in results.scenarios
        if len(servers_of(results, scenario)) == 2
    ]
    headings = ["Scenario", "Peak RSS", "RSS at rest", "Server CPU", "Time"]
    return Table("Ours to Ray's; below 1 is better", headings, rows) if rows else None


def phases(results: Results, scenario: str) -> Table | None:
    by_name: dict[str, list[list[str]]] = {}
    for server in servers_of(results, scenario):
        for repeats in zip(*(f.phases for f in _figures(results, scenario, server)), strict=True):
            numbers = [
                _number(_median(getattr(phase, name) for phase in repeats))
                for name in ("rate", "p50_ms", "p99_ms", "server_cpu_us_per_operation")
            ]
            shares = [
                f"{statistics.median(getattr(phase, name) for phase in repeats):.1%}"
                for name in ("server_busy", "fleet_busy")
            ]
            first = repeats[0]
            paced = "yes" if any(phase.fleet_set_pace for phase in repeats) else "no"
            row = [first.name, server, f"{first.operations:,}", *numbers, *shares, paced]
            by_name.setdefault(first.name, []).append(row)
    headings = ["Phase", "Server", "Count", "Per s", "p50 ms", "p99 ms", "CPU µs each"]
    headings += ["Server busy", "Fleet busy", "Fleet set pace"]
    rows = [row for group in by_name.values() for row in group]
    return Table(scenario, headings, rows, 2) if rows else None


def facts(results: Results, scenario: str) -> Table | None:
    by_server = {
        server: [
            figures.facts | {"calls retried": figures.retried_calls}
            for figures in _figures(results, scenario, server)
        ]
        for server in servers_of(results, scenario)
    }
    names = dict.fromkeys(name for runs in by_server.values() for run in runs for name in run)
    rows = [
        [name, *(_number(_median(run.get(name) for run in runs)) for runs in by_server.values())]
        for name in names
    ]
    rows = [row for row in rows if row[0] != "calls retried" or set(row[1:]) - {"0", _NONE}]
    return Table("", ["Also measured", *by_server], rows) if rows else None


def sites(results: Results, scenario: str) -> Table | None:
    if not (profile := results.profiles.get(scenario)) or not profile.sites:
        return None
    rows = [
        [site.location, f"{site.size_bytes / MIB:,.2f}", f"{site.allocations:,}"]
        for site in profile.sites[:_SITES_SHOWN]
    ]
    return Table(f"{scenario}: largest allocation sites", ["Site", "MiB", "Allocations"], rows)


def site_growth(results: Results, baseline: Results | None, scenario: str) -> Table | None:
    before, after = baseline and baseline.profiles.get(scenario), results.profiles.get(scenario)
    if not (baseline and before and before.sites and after and after.sites):
        return None
    grown = growth(before.sites, after.sites)[:_SITES_SHOWN]
    rows = [[location, f"{size / MIB:+,.2f}"] for location, size in grown]
    return Table(f"{scenario}: largest growth since {baseline.revision}", ["Site", "MiB"], rows)


def details(results: Results, baseline: Results | None, scenario: str) -> list[Table]:
    found = (
        phases(results, scenario),
        facts(results, scenario),
        site_growth(results, baseline, scenario),
        sites(results, scenario),
    )
    return [table for table in found if table]


def problems(results: Results) -> list[str]:
    found = []
    for run in results.runs:
        if run.error:
            found.append(f"{run.scenario} failed on {run.server}: {run.error}")
        elif run.is_over_budget and run.figures and run.budget_bytes is not None:
            found.append(
                f"{run.scenario} broke its budget of {mib(run.budget_bytes)} MiB "
                f"with a peak of {mib(run.figures.peak_rss_bytes)} MiB."
            )
    for scenario, profile in results.profiles.items():
        found += [f"{scenario}: {error}" for error in profile.errors]
    return found


def servers_of(results: Results, scenario: str) -> list[ServerName]:
    return [server for server in (OURS, RAY) if results.runs_of(scenario, server)]


def _figures(results: Results, scenario: str, server: ServerName) -> list[Figures]:
    return [run.figures for run in results.runs_of(scenario, server) if run.figures]


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.median(known) if known else None


def _number(value: float | None) -> str:
    if value is None:
        return _NONE
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"

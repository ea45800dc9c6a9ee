"""Results as one HTML page that needs no script and no network."""

import math
from dataclasses import dataclass
from pathlib import Path

import jinja2

from benchmarks.report import tables
from benchmarks.results import Results
from benchmarks.scenarios import SCENARIOS
from benchmarks.sizes import MIB

_PLOT_WIDTH, _PLOT_HEIGHT = 840, 220


@dataclass(frozen=True)
class Chart:
    """RSS over time, in the plot's own pixels."""

    lines: list[tuple[str, str]]  # A server, and its SVG points.
    peaks: list[tuple[str, float, float]]  # A server, and where its high-water mark lies.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    budget_y: float | None


def write(results: Results, baseline: Results | None, directory: Path) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    sections = [
        {
            "name": name,
            "description": SCENARIOS[name].run.__doc__,
            "servers": tables.servers_of(results, name),
            "chart": _chart(results, name),
            "tables": tables.details(results, baseline, name),
            "files": results.profiles[name].files if name in results.profiles else {},
        }
        for name in results.scenarios
    ]
    page = environment.get_template("report.html.jinja").render(
        results=results,
        problems=tables.problems(results),
        overview=[table for table in (tables.summary(results), tables.ratios(results)) if table],
        sections=sections,
        width=_PLOT_WIDTH,
        height=_PLOT_HEIGHT,
    )
    path = directory / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def _chart(results: Results, scenario: str) -> Chart | None:
    runs = [run for run in results.runs if run.scenario == scenario]
    measured = [(run.server, run.figures) for run in runs if run.figures]
    if not measured:
        return None
    budget = next((run.budget_bytes for run in runs if run.budget_bytes), 0)
    seconds = _ticks(max(figures.rss_timeline[-1][0] for _, figures in measured))
    mibs = _ticks(max(budget, *(figures.peak_rss_bytes for _, figures in measured)) / MIB)

    def x(at_s: float) -> float:
        return round(at_s / seconds[-1] * _PLOT_WIDTH, 1)

    def y(size_bytes: float) -> float:
        return round((1 - size_bytes / MIB / mibs[-1]) * _PLOT_HEIGHT, 1)

    return Chart(
        lines=[
            (server, " ".join(f"{x(at_s)},{y(size)}" for at_s, size in figures.rss_timeline))
            for server, figures in measured
        ],
        peaks=[
            (server, x(max(f.rss_timeline, key=lambda sample: sample[1])[0]), y(f.peak_rss_bytes))
            for server, f in measured
        ],
        x_ticks=[(x(tick), f"{tick:g} s") for tick in seconds],
        y_ticks=[(y(tick * MIB), f"{tick:,g} MiB") for tick in mibs],
        budget_y=y(budget) if budget else None,
    )


def _ticks(highest: float) -> list[float]:
    """Round values from 0 to at least `highest`."""
    magnitude = 10.0 ** math.floor(math.log10(highest / 8))
    step = next(size * magnitude for size in (1, 2, 5, 10) if size * magnitude >= highest / 8)
    return [index * step for index in range(math.ceil(highest / step) + 1)]

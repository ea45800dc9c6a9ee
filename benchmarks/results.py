"""What a benchmark job records, as it is stored in `results.json`."""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

ServerName = Literal["lean-gcs", "ray"]
OURS: ServerName = "lean-gcs"
RAY: ServerName = "ray"


class Phase(BaseModel):
    """One timed part of a scenario. A `*_busy` figure is a share of one core."""

    name: str
    started_s: float
    seconds: float
    operations: int
    rate: float
    p50_ms: float | None
    p99_ms: float | None
    server_cpu_s: float
    server_cpu_us_per_operation: float | None
    server_busy: float
    fleet_busy: float
    fleet_set_pace: bool


class StatusSample(BaseModel):
    """The server's own account of its state, and its RSS at that moment."""

    rss_bytes: int
    status: dict[str, Any]


class Figures(BaseModel):
    peak_rss_bytes: int
    start_rss_bytes: int
    rest_rss_bytes: int
    startup_s: float
    seconds: float
    server_cpu_s: float
    disk_bytes: int
    store_bytes: int
    calls: int
    retried_calls: int
    phases: list[Phase]
    facts: dict[str, float]
    shortfalls: list[str] = []
    status: dict[str, StatusSample]
    rss_timeline: list[tuple[float, int]]


class Run(BaseModel):
    """A run that was cut short has no figures."""

    scenario: str
    server: ServerName
    budget_bytes: int | None = None
    figures: Figures | None = None
    error: str | None = None

    @property
    def is_over_budget(self) -> bool:
        if self.figures is None or self.budget_bytes is None:
            return False
        return self.figures.peak_rss_bytes > self.budget_bytes


class Site(BaseModel):
    """The bytes that one function held, directly or through libraries, at the heap's peak."""

    location: str
    size_bytes: int
    allocations: int


class Profile(BaseModel):
    sites: list[Site] = []
    files: dict[str, str] = {}  # By title, relative to `results.json`.
    errors: list[str] = []


class Results(BaseModel):
    started: str
    revision: str
    scale: float
    machine: dict[str, str]
    settings: dict[str, str]
    runs: list[Run] = []
    profiles: dict[str, Profile] = {}

    @classmethod
    def load(cls, path: Path) -> "Results":
        """`path` is the file, or the folder that holds it."""
        return cls.model_validate_json(
            (path / "results.json" if path.is_dir() else path).read_text()
        )

    def save(self, directory: Path) -> None:
        (directory / "results.json").write_text(self.model_dump_json(indent=1))

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(run.scenario for run in self.runs))

    def runs_of(self, scenario: str, server: ServerName) -> list[Run]:
        return [run for run in self.runs if (run.scenario, run.server) == (scenario, server)]

    def median(
        self, scenario: str, server: ServerName, figure: Callable[[Figures], float]
    ) -> float | None:
        values = [figure(run.figures) for run in self.runs_of(scenario, server) if run.figures]
        return statistics.median(values) if values else None

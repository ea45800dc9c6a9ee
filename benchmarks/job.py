"""A benchmark job: scenarios on servers in turn, and profiles of our server."""

import compileall
import os
import platform
import re
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil

from benchmarks import ROOT
from benchmarks.budgets import budget_bytes
from benchmarks.harness.isolation import run_isolated
from benchmarks.harness.profiles import profile
from benchmarks.harness.spec import RunSpec
from benchmarks.results import OURS, Results, Run, ServerName
from benchmarks.sizes import mib


@dataclass
class Job:
    directory: Path
    scale: float
    revision: str
    source_tree: Path = ROOT

    def __post_init__(self) -> None:
        self.directory = self.directory.resolve()
        self.directory.mkdir(parents=True, exist_ok=True)
        compileall.compile_dir(self.source_tree / "gcs", quiet=2)  # As an installation does.
        self.results = Results(
            started=time.strftime("%Y-%m-%d %H:%M %Z"),
            revision=self.revision,
            scale=self.scale,
            machine=_machine(),
            settings=_settings(),
        )

    def run(self, scenario: str, server: ServerName, budget: int | None = None) -> Run:
        spec = self._spec(scenario, server)
        print(spec.label, file=sys.stderr)
        run = run_isolated(spec)
        if server == OURS:
            run.budget_bytes = budget_bytes(scenario, self.scale) if budget is None else budget
        if run.figures:
            outcome = f"peak {mib(run.figures.peak_rss_bytes)} MiB in {run.figures.seconds:.1f} s"
        else:
            outcome = f"FAILED: {run.error}"
        print(f"  {outcome}", file=sys.stderr)
        self.results.runs.append(run)
        self.results.save(self.directory)  # An interrupted job keeps what it has measured.
        return run

    def profile(self, scenario: str) -> None:
        self.results.profiles[scenario] = profile(self._spec(scenario, OURS), self.directory)
        self.results.save(self.directory)

    def _spec(self, scenario: str, server: ServerName) -> RunSpec:
        return RunSpec(
            scenario=scenario,
            server=server,
            scale=self.scale,
            source_tree=self.source_tree,
            label=f"{scenario} on {server}",
        )


def new_results_directory() -> Path:
    return Path("bench-results", time.strftime("%Y%m%d-%H%M%S"))


def working_revision() -> str:
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def _machine() -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "CPU": f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else platform.machine()}",
        "Memory": f"{psutil.virtual_memory().total / (1 << 30):.0f} GiB",
        "Descriptor limit": f"{resource.getrlimit(resource.RLIMIT_NOFILE)[1]:,}",
        "Linux": platform.release(),
        "Python": platform.python_version(),
        "Ray": metadata.version("ray"),
        "grpcio": metadata.version("grpcio"),
    }


def _settings() -> dict[str, str]:
    return {
        name: "(hidden)" if re.search("PASSWORD|TOKEN", name) else value
        for name, value in sorted(os.environ.items())
        if name.startswith("GCS_SERVER_")
    }

"""What the job tells a run's process to do."""

from pathlib import Path

from pydantic import BaseModel

from benchmarks import ROOT
from benchmarks.results import ServerName


class RunSpec(BaseModel):
    scenario: str
    server: ServerName
    scale: float
    source_tree: Path = ROOT  # Holds the `gcs` package under test.
    profiler: list[str] = []  # A command that the server's module and flags are appended to.
    label: str = ""

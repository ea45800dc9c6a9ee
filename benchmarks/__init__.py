"""Release benchmarks: one simulated fleet drives this server and Ray's own."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

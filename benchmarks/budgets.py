"""Peak-RSS budgets, from `budgets.toml`."""

import tomllib
from pathlib import Path

from benchmarks.sizes import parse_size

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
CI_SCALE: float = _FILE["ci_scale"]


def budget_bytes(scenario: str, scale: float) -> int:
    """A budget follows the line through its two stated sizes, and is never below the smaller."""
    stated = _FILE["peak_rss"][scenario]
    small, full = parse_size(stated["ci"]), parse_size(stated["full"])
    share = max(0.0, (scale - CI_SCALE) / (1 - CI_SCALE))
    return round(small + (full - small) * share)

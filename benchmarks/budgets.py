"""Peak-RSS budgets, from `budgets.toml`."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from benchmarks.sizes import parse_size

_FILE = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
CI_SCALE: float = _FILE["ci_scale"]


def budget_bytes(scenario: str, scale: float) -> int | None:
    """A budget follows the line through its two stated sizes, and is never below the smaller.

    A new scenario has none until it has been measured. The tests fail until it gets one.
    """
    if (stated := _FILE["peak_rss"].get(scenario)) is None:
        return None
    small, full = parse_size(stated["ci"]), parse_size(stated["full"])
    share = max(0.0, (scale - CI_SCALE) / (1 - CI_SCALE))
    budget = round(small + (full - small) * share)
    return min(budget, parse_size(stated["most"])) if "most" in stated else budget


def promised_peak(budget: int, connections: int, calls: int, large: Sequence[int] = ()) -> int:
    """The formula of docs/memory.md, for a burst with `large` requests of these sizes."""
    arriving = sum(large) + 2 * max(large, default=0)
    return budget + connections * (21 << 10) + calls * (16 << 10) + arriving

"""Has our server note how long its loop is held, and reads those notes."""

import os
from pathlib import Path

_VARIABLE = "LOOP_HOLDS_FILE"


def watch_later_servers(scratch: Path) -> None:
    os.environ[_VARIABLE] = str(scratch / "loop_holds")
    os.environ["PYTHONPATH"] += f":{Path(__file__).parent}"


def longest_hold_s(began: float, ended: float) -> float | None:
    """Between two times on `perf_counter`. None if the server is not watched."""
    if not (path := Path(os.environ.get(_VARIABLE, ""))).is_file():
        return None
    holds = (map(float, line.split()) for line in path.read_text().splitlines())
    return max((seconds for at, seconds in holds if began < at < ended + seconds), default=0)

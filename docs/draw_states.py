"""Draws the state diagrams of architecture.md from `MOVES`. Run it with `make docs`."""

import re
from pathlib import Path

from gcs.cluster.actors import record as actors
from gcs.cluster.groups import record as groups

PAGE = Path(__file__).with_name("architecture.md")


def redraw(page: str) -> str:
    for name, record in (("actors", actors), ("groups", groups)):
        names = record.STATE_NAMES
        lines = [f"[*] --> {names[next(iter(record.MOVES))]}"] + [
            f"{names[state]} --> {names[target]}"
            for state, targets in record.MOVES.items()
            for target in sorted(targets)
        ]
        head = f"stateDiagram-v2\n    %% {name}: drawn by `make docs`\n"
        body = "".join(f"    {line}\n" for line in lines)
        page = re.sub(rf"{head}[^`]*", head + body, page)
    return page


if __name__ == "__main__":
    PAGE.write_text(redraw(PAGE.read_text()))

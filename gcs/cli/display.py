"""Tables and figures for a terminal. No text is ever read as markup or as an escape sequence."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from gcs.base.quantities import format_size
from gcs.cli.remote import printable

_WIDTH_WITHOUT_TERMINAL = 160


def console() -> Console:
    found = Console(markup=False, highlight=False, emoji=False)
    if not found.is_terminal:
        found.width = _WIDTH_WITHOUT_TERMINAL
    return found


def show(*parts: RenderableType) -> None:
    screen = console()
    with screen.capture() as captured:
        screen.print(Group(*parts))
    # rich pads every line of a table with spaces.
    click.echo("\n".join(line.rstrip() for line in captured.get().strip("\n").split("\n")))


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> RenderableType:
    """A heading that starts with `>` is of a column of figures."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        if heading.startswith(">"):
            grid.add_column(text(heading[1:]), justify="right", no_wrap=True)
        else:
            grid.add_column(text(heading), overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return Group("", text(title, "bold cyan"), grid if grid.row_count else text("None."))


def facts(rows: Iterable[tuple[str, str | Text]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return grid


def duration(seconds: float) -> str:
    for unit, name in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"), (1e-3, "ms")):
        if seconds >= unit:
            return f"{seconds / unit:.{int(seconds < 10 * unit)}f}".removesuffix(".0") + f" {name}"
    return f"{seconds * 1e6:.0f} µs" if seconds else "0 s"


def local_time(time_ms: int, precision: str = "seconds") -> str:
    try:
        return datetime.fromtimestamp(time_ms / 1000).isoformat(" ", precision)
    except (ValueError, OverflowError, OSError):  # A raylet gives its own start time.
        return f"{time_ms} ms"


def resources(amounts: dict[str, float]) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in amounts.items())


def growth(size: int | None) -> str:
    return f"{'+' * (size > 0)}{format_size(size)}" if size else ""


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    return text("" if value is None else f"{value:,}" if isinstance(value, int) else str(value))

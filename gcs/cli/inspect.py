"""`gcs inspect`: what a store tells of a server that is gone."""

import os
import time
from collections.abc import Iterator
from itertools import starmap
from pathlib import Path

import click

from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli import display, page
from gcs.cli.discovery import rays_folder
from gcs.cli.display import duration, local_time
from gcs.cli.memory_words import holder_tables
from gcs.cli.output_file import OutputFile, write_output
from gcs.cli.remote import json_option, print_json, printable
from gcs.server.inspection import find_store, inspect_store

_NOTES_ON_PAGE = 500


@click.command("inspect")
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option(
    "--top", type=click.IntRange(1, 1000), default=10, show_default=True, help="Rows in each table."
)
@click.option("--html", type=OutputFile(), help="Also write a page that draws the last hours.")
@json_option
def command(folder: Path | None, top: int, html: Path | None, as_json: bool) -> None:
    """Tell from its store how a server ended, and who held what.

    FOLDER is a store's, a backup, or Ray's session folder; by default the latest session. No server
    is needed, and nothing in the folder changes.
    """
    try:
        found = inspect_store(find_store(folder or rays_folder(os.environ)), top)
    except StartupError as error:
        raise click.ClickException(printable(str(error))) from None
    if as_json:
        print_json(found)
    else:
        display.show(display.facts(_summary(found)), *starmap(display.table, _tables(found, top)))
    if html:
        write_output(html, _render_page(found).encode())
        click.echo(f"Wrote {html}.", err=True)


def _summary(found: Json) -> Iterator[tuple[str, str]]:
    sample, alive_ms = found["last_sample"], found["last_alive_ms"]
    yield "Store", ", ".join(filter(None, [found["folder"], found["session_name"]]))
    ago = duration(max(1, time.time() - alive_ms / 1000))
    yield "Last alive", f"{local_time(alive_ms)}, {ago} ago"
    unknown = "Not recorded. It was killed, its machine was lost, or this is a backup."
    yield "Ending", found["ending"]["text"] if found["ending"] else unknown
    if sample:
        name, size = max(sample["ram"].items(), key=lambda item: item[1])
        refusing = ", and refusing new work" * sample["is_refusing"]
        line = (
            f"{format_size(sample['rss_bytes'])} of a budget of "
            f"{format_size(sample['budget_bytes'])} at {local_time(sample['time_ms'])}{refusing}. "
            f"The largest table was {name}, with {format_size(size)}."
        )
        yield "Memory", line
    else:
        yield "Memory", "Not recorded by that release. Below, RAM is that of the records alone."
    yield "Live", ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in found["live"].items())


def _tables(found: Json, notes: int) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    if sample := found["last_sample"]:
        for title, headings, rows in holder_tables(sample["holders"], found["jobs"]):
            yield f"{title}, at the last sample", headings, rows
    for title, headings, rows in holder_tables(found["holders"], found["jobs"]):
        if not sample or "namespaces" not in title:
            yield f"{title}, by the stored records", headings, rows
    yield (
        "What ended last",
        [">Time", "Kind", "Id", "What"],
        [
            [local_time(d["time_ms"]), d["kind"], d["id"][:12], d["what"]]
            for d in found["last_deaths"]
        ],
    )
    yield (
        "What happened last",
        [">Time", "Kind", "What"],
        [[local_time(n["time_ms"]), n["kind"], n["text"]] for n in found["notes"][::-1][:notes]],
    )


def _render_page(found: Json) -> str:
    history, charts = found["history"], ""
    if times := history["time_ms"]:
        ram = page.largest_layers(history["ram"])
        in_tables = [sum(sizes[index] for _, _, sizes in ram) for index in range(len(times))]
        rest = [
            max(0, rss - known) for rss, known in zip(history["rss_bytes"], in_tables, strict=True)
        ]
        for title, layers in (
            ("RAM by table", [("Python, gRPC and the rest", page.BASELINE, rest), *ram]),
            ("RAM by job", page.largest_layers(history["ram_by_job"])),
            ("Disk by job", page.largest_layers(history["disk_by_job"])),
        ):
            charts += f"<section><h2>{title}</h2>{page.chart(title, times, layers)}</section>"
    tables = (
        f"<h2>{title}</h2>{page.table(headings, rows)}"
        for title, headings, rows in _tables(found, _NOTES_ON_PAGE)
    )
    body = f'<div class="charts">{charts}</div>{"".join(tables)}'
    return page.page("gcs inspect", found["folder"], _summary(found), body)

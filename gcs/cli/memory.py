"""`gcs memory`: what holds the server's memory and disk, and whose it is."""

from itertools import starmap
from pathlib import Path

import click
from rich.console import Group, RenderableType

from gcs.base.json_types import Json
from gcs.base.quantities import format_size, parse_duration
from gcs.cli import display
from gcs.cli.display import duration, growth
from gcs.cli.memory_page import render_page
from gcs.cli.memory_words import describe_job, findings, holder_tables
from gcs.cli.output_file import OutputFile, write_output
from gcs.cli.remote import Remote, address_option, json_option, print_json


def _seconds(ctx: click.Context, param: click.Parameter, text: str) -> float:
    try:
        return min(parse_duration(text), 1e9)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


@click.command("memory")
@click.option(
    "--since",
    default="30m",
    show_default=True,
    callback=_seconds,
    metavar="DURATION",
    help="How far back growth and the chart reach. The server keeps 4 hours.",
)
@click.option(
    "--top", type=click.IntRange(1, 1000), default=8, show_default=True, help="Rows in each table."
)
@click.option(
    "--html", type=OutputFile(), help="Also write a page with charts, needing no network."
)
@address_option
@json_option
def command(since: float, top: int, html: Path | None, address: str | None, as_json: bool) -> None:
    """Show what holds memory and disk, by table and by job."""
    server = Remote(address)
    holdings = server.ask("GetMemory", window_seconds=since, top=top, timeout=600)
    if as_json:
        print_json(holdings)
    else:
        display.show(render(holdings, top))
    if html:
        write_output(html, render_page(server.address, holdings).encode())
        click.echo(f"Wrote {html}.", err=True)


def render(holdings: Json, top: int) -> RenderableType:
    grown = f">In {duration(holdings['window_seconds'])}"
    return Group(
        display.facts(findings(holdings)),
        *starmap(
            display.table,
            holder_tables(holdings["holders"], holdings["jobs"]) if "holders" in holdings else (),
        ),
        display.table(
            "By job",
            ["Job", "Table", "Where", ">Entries", ">Size", grown, "Driver"],
            [
                (
                    *(each["job"], each["table"], "RAM" if each["place"] == "ram" else "disk"),
                    *_figures(each),
                    describe_job(holdings["jobs"][each["job"]]),
                )
                for each in holdings["by_job"]
            ],
        ),
        *(
            display.table(
                title,
                ["Table", ">Entries", ">Size", grown],
                [(each["table"], *_figures(each)) for each in holdings[place][:top]],
            )
            for title, place in (("In RAM", "ram"), ("On disk", "disk"))
        ),
        display.table(
            "Largest entries on disk",
            [">Size", "Table", "Job", "Entry"],
            [
                (format_size(each["bytes"]), each["table"], each["job"], each["key"])
                for each in holdings["largest"]
            ],
        ),
    )


def _figures(row: Json) -> tuple[object, ...]:
    return row["entries"], format_size(row["bytes"]), growth(row["growth_bytes"])

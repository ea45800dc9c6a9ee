"""`gcs profile`: profiles of the running server."""

import json
import zlib
from pathlib import Path

import click

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli import display
from gcs.cli.output_file import OutputFile, write_output
from gcs.cli.remote import Remote, address_option, json_option, print_json
from gcs.diagnostics.profiling import limits
from gcs.protos.own_pb2 import ProfileReply

_OWNERS_IN_A_ROW = 3


@click.group("profile")
def command() -> None:
    """Profile the running server's memory, CPU or tasks."""


@command.command("memory")
@click.option(
    "--seconds",
    type=click.IntRange(0, limits.LONGEST_SECONDS),
    default=10,
    show_default=True,
    help="How long to track.",
)
@click.option("--output", "-o", type=OutputFile(), default="gcs-memory.html", show_default=True)
@click.option("--leaks", is_flag=True, help="Keep what was not freed, and not the peak.")
@address_option
@json_option
def memory(seconds: int, output: Path, leaks: bool, address: str | None, as_json: bool) -> None:
    """Write a memray flame graph, and list the largest sites.

    It sees what is allocated while it runs or, with the setting PROFILE_FROM_START, since start-up.
    """
    summary = _take(Remote(address), "ProfileMemory", output, seconds, leaks=leaks)
    if as_json:
        print_json(summary)
        return
    held = "was not freed" if summary["leaks"] else "was held at the peak"
    period = "from start-up" if summary["from_start"] else "of tracking"
    display.show(
        display.table(
            f"{format_size(summary['bytes'])} {held}, in {summary['seconds']:.1f} s {period}",
            [">Size", ">Allocations", "Site"],
            [(format_size(e["bytes"]), e["allocations"], e["site"]) for e in summary["sites"]],
        )
    )
    if summary["cut_short"]:
        display.show(display.text(f"Tracking ended early: {summary['cut_short']}.", "yellow"))
    click.echo(f"\nWrote {output}, of process {summary['pid']}. Open it in a browser.")


@command.command("cpu")
@click.option(
    "--seconds",
    type=click.IntRange(1, limits.LONGEST_SECONDS),
    default=10,
    show_default=True,
    help="How long to sample.",
)
@click.option("--output", "-o", type=OutputFile(), help="[default: gcs-cpu.svg, or .json]")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(limits.CPU_FORMATS),
    help="[default: speedscope for a .json file, otherwise flamegraph]",
)
@click.option(
    "--rate",
    type=click.IntRange(1, limits.HIGHEST_RATE),
    default=100,
    show_default=True,
    help="Samples a second.",
)
@click.option("--native", is_flag=True, help="Add C frames. Each sample then pauses the server.")
@address_option
@json_option
def cpu(
    seconds: int,
    output: Path | None,
    file_format: str | None,
    rate: int,
    native: bool,
    address: str | None,
    as_json: bool,
) -> None:
    """Write a py-spy flame graph or speedscope file."""
    output = output or Path("gcs-cpu.json" if file_format == "speedscope" else "gcs-cpu.svg")
    file_format = file_format or ("speedscope" if output.suffix == ".json" else "flamegraph")
    summary = _take(
        Remote(address), "ProfileCpu", output, seconds, format=file_format, rate=rate, native=native
    )
    if as_json:
        print_json(summary)
        return
    viewer = "speedscope" if file_format == "speedscope" else "a browser"
    click.echo(
        f"Wrote {output}: {summary['samples']:,} samples of process {summary['pid']}. "
        f"Open it in {viewer}."
    )


@command.command("tasks")
@click.option(
    "--top", type=click.IntRange(1, 1000), default=8, show_default=True, help="Owners to list."
)
@address_option
@json_option
def tasks(top: int, address: str | None, as_json: bool) -> None:
    """Group open calls and asyncio tasks by wait and by owner."""
    waits = Remote(address).ask("GetWaits", top=top)
    if as_json:
        print_json(waits)
        return
    tables = []
    for title, heading, groups in (
        ("Parked calls", "Method", waits["parked_calls"]),
        ("Outgoing calls", "Method", waits["outgoing_calls"]),
        ("Asyncio tasks", "Coroutine", waits["asyncio_tasks"]),
    ):
        rows = [
            (each["count"], each["what"].rpartition("/")[2], each["waits_for"], _owners(each))
            for each in groups
        ]
        tables.append(display.table(title, [">Count", heading, "Waits for", "Owners"], rows))
    rows_by_owner = [(count, owner) for owner, count in waits["owners"].items()]
    display.show(*tables, display.table("All, by owner", [">Count", "Owner"], rows_by_owner))


def _owners(group: Json) -> str:
    shown = list(group["owners"].items())[:_OWNERS_IN_A_ROW]
    text = ", ".join(f"{owner}: {count:,}" for owner, count in shown)
    return f"{text} and {rest:,} more" if (rest := group["owner_count"] - len(shown)) else text


def _take(server: Remote, method: str, output: Path, seconds: int, **options: object) -> Json:
    server.ask("GetStatus")  # So that a failure to connect is not preceded by the next line.
    click.echo(f"Profiling {server.address} for {seconds} s. Ctrl-C cancels.", err=True)
    timeout = seconds + limits.RENDER_SECONDS + 30
    reply = server.ask_for_bytes(method, seconds=seconds, timeout=timeout, **options)
    profile = ProfileReply.FromString(reply)
    write_output(output, zlib.decompress(profile.file))
    summary: Json = json.loads(profile.json)
    return summary | {"output": str(output)}

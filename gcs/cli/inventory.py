"""`gcs list` and `gcs remove`: live actors, placement groups and KV entries."""

from collections.abc import Callable
from typing import Any, NamedTuple

import click

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli import display
from gcs.cli.evict import REMOVAL_TIMEOUT_SECONDS, show_removal, yes_option
from gcs.cli.remote import Remote, address_option, json_option, print_json

_JOB = click.Option(["--job"], metavar="JOB_ID")
_OF_RECORDS = [
    _JOB,
    click.Option(["--state"], help="Such as ALIVE, CREATED or PENDING."),
    click.Option(["--name"], help="The whole name."),
    click.Option(["--namespace"], help="A named one's own, and otherwise its job's."),
    click.Option(["--id"], help="Its id, or the first 6 or more digits."),
]
_OF_KEYS = [
    _JOB,
    click.Option(["--namespace"], help="A KV namespace. '' is the default one."),
    click.Option(["--prefix"], help="What the keys begin with."),
]


class _Kind(NamedTuple):
    title: str
    method: str
    filters: list[click.Option]
    headings: list[str]
    cells: Callable[[Json], list[Any]]


def _record_cells(row: Json) -> list[Any]:
    return [
        *(row[name] for name in ("id", "state", "job", "name")),
        row.get("class", row.get("bundles")),
        "detached" * row["is_detached"],
        display.resources(row["resources"]),
    ]


def _key_cells(row: Json) -> list[Any]:
    return [row["namespace"], row["key"], format_size(row["bytes"]), row["job"] or row["address"]]


_FIRST, _LAST = ["Id", "State", "Job", "Name"], ["Lifetime", "Resources"]
_KINDS = {
    "actors": _Kind("actors", "Actors", _OF_RECORDS, [*_FIRST, "Class", *_LAST], _record_cells),
    "groups": _Kind(
        "placement groups", "Groups", _OF_RECORDS, [*_FIRST, ">Bundles", *_LAST], _record_cells
    ),
    "kv": _Kind("KV entries", "Keys", _OF_KEYS, ["Namespace", "Key", ">Size", "Owner"], _key_cells),
}


@click.group("list")
def list_command() -> None:
    """List live actors, placement groups or KV entries, a page at a time."""


@click.group("remove")
def remove_command() -> None:
    """Remove the actors, placement groups or KV entries that match every filter."""


def _add_commands(name: str, kind: _Kind) -> None:
    @list_command.command(name, params=[*kind.filters], help=f"List {kind.title}.")
    @click.option("--limit", type=click.IntRange(1, 1000), default=100, show_default=True)
    @click.option("--after", default="", metavar="CURSOR", help="From the end of the last page.")
    @address_option
    @json_option
    def list_some(address: str | None, as_json: bool, **arguments: Any) -> None:
        page = Remote(address).ask(f"List{kind.method}", timeout=600, **arguments)
        if as_json:
            print_json(page)
            return
        count = f"{len(page['rows']):,}" + (f" of {page['total']:,}" if "total" in page else "")
        display.show(
            display.table(f"{count} {kind.title}", kind.headings, map(kind.cells, page["rows"]))
        )
        if page["next"]:
            click.echo(f"For the next page, add --after {page['next']}")

    @remove_command.command(name, params=[*kind.filters], help=f"Remove {kind.title}.")
    @yes_option
    @address_option
    @json_option
    def remove_some(yes: bool, address: str | None, as_json: bool, **arguments: Any) -> None:
        method, timeout = f"Remove{kind.method}", REMOVAL_TIMEOUT_SECONDS
        show_removal(Remote(address).ask(method, timeout=timeout, apply=yes, **arguments), as_json)


for _item in _KINDS.items():
    _add_commands(*_item)

"""`gcs why`: why an actor, a placement group or a node is waiting or dead."""

from datetime import datetime

import click
from rich.console import Group, RenderableType

from gcs.base.json_types import Json
from gcs.cli import display
from gcs.cli.remote import Remote, address_option, json_option, print_json


@click.command("why")
@click.argument("subject", metavar="ID")
@address_option
@json_option
def command(subject: str, address: str | None, as_json: bool) -> None:
    """Say why an actor, group or node waits, or why it died.

    ID is an id in hex, or its first 6 or more digits. For what is alive it may also be a name, or
    a node's address.
    """
    answer = Remote(address).ask("Why", subject=subject)
    if as_json:
        print_json(answer)
    else:
        display.show(render(answer))


def render(answer: Json) -> RenderableType:
    heading = f"{answer['kind'].capitalize()} {answer['id']} is {answer['state']}"
    return Group(
        display.text(heading, "bold"),
        *(display.text(line) for reason in answer["why"] for line in reason.split("\n")),
        "",
        display.facts((name.capitalize(), text) for name, text in answer["facts"].items()),
        display.table(
            "Recent transitions",
            [">Time", "What"],
            [(_local_time(each["time_ms"]), each["what"]) for each in answer["transitions"]],
        ),
    )


def _local_time(time_ms: int) -> str:
    try:
        return datetime.fromtimestamp(time_ms / 1000).isoformat(" ", "milliseconds")
    except (ValueError, OverflowError, OSError):  # A raylet gives its own start time.
        return f"{time_ms} ms"

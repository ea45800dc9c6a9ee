"""`gcs why`: why an actor, a group, a task, a job or a node is waiting or dead."""

from pathlib import Path

import click
from rich.console import Group, RenderableType

from gcs.base.errors import CallError, StartupError
from gcs.base.json_types import Json
from gcs.cli import display
from gcs.cli.remote import Remote, address_option, json_option, print_json, printable


@click.command("why")
@click.argument("subject", metavar="ID")
@click.option(
    "--from",
    "folder",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Read a store or a backup, with no server.",
)
@address_option
@json_option
def command(subject: str, folder: Path | None, address: str | None, as_json: bool) -> None:
    """Say why something waits or died, or what a job holds.

    ID is the id of an actor, group, task or node, or its first 6 or more digits; a job's id; or a
    submission id. For what is alive it may also be a name, or a node's address.
    """
    if folder and address:
        raise click.UsageError("Give --from or --address, not both.")
    subject = subject.encode(errors="backslashreplace").decode()  # A shell passes any bytes.
    answer = _from_store(folder, subject) if folder else Remote(address).ask("Why", subject=subject)
    if as_json:
        print_json(answer)
    else:
        if folder:
            display.show(display.text("As stored when the server was last alive:", "yellow"))
        display.show(render(answer))


def _from_store(folder: Path, subject: str) -> Json:
    from gcs.server.inspection import explain_from_store, find_store

    try:
        return explain_from_store(find_store(folder), subject)
    except (StartupError, CallError) as error:
        raise click.ClickException(printable(str(error))) from None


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
            [
                (display.local_time(each["time_ms"], "milliseconds"), each["what"])
                for each in answer["transitions"]
            ],
        ),
    )

"""`gcs settings`: show them, and change them on the running server."""

import click

from gcs.base.json_types import Json
from gcs.cli import display
from gcs.cli.remote import Remote, address_option, inherited, json_option, print_json


@click.group("settings", invoke_without_command=True)
@address_option
@json_option
@click.pass_context
def command(ctx: click.Context, address: str | None, as_json: bool) -> None:
    """Show every setting in force, or change one."""
    if ctx.invoked_subcommand:
        return
    found = Remote(address).ask("GetSettings")
    if as_json:
        print_json(found)
        return
    rows = [
        (
            *(each["name"], each["text"], each["source"]),
            "at once" if each["is_live"] else "needs a restart",
            each["after_restart"],
        )
        for each in found["settings"]
    ]
    display.show(
        display.table(
            "Settings", ["Name", "In force", "From", "A change", "After a restart"], rows
        ),
        *(display.text(f"At the start: {line}", "yellow") for line in found["warnings_at_start"]),
    )


@command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("name")
@click.argument("words", metavar="VALUE", nargs=-1)
@address_option
@json_option
@click.pass_context
def set_setting(
    ctx: click.Context, name: str, words: tuple[str, ...], address: str | None, as_json: bool
) -> None:
    """Change a setting, until it is unset. It outlasts a crash."""
    if not words:
        name, equals, value = name.partition("=")
        if not equals:
            raise click.UsageError("Missing argument 'VALUE'.")
        words = (value,)
    server, as_json = inherited(ctx, address, as_json)
    _report(server.ask("SetSetting", name=name, value=" ".join(words)), as_json)


@command.command("unset")
@click.argument("name")
@address_option
@json_option
@click.pass_context
def unset_setting(ctx: click.Context, name: str, address: str | None, as_json: bool) -> None:
    """Go back to the value that the server was started with."""
    server, as_json = inherited(ctx, address, as_json)
    _report(server.ask("UnsetSetting", name=name), as_json)


def _report(answer: Json, as_json: bool) -> None:
    if as_json:
        print_json(answer)
        return
    lines = [_describe(answer["setting"]), *(f"  {_describe(each)}" for each in answer["derived"])]
    if answer["derived"]:
        lines.insert(1, "These defaults follow it:")
    display.show(*map(display.text, lines))


def _describe(setting: Json) -> str:
    if later := setting["after_restart"]:
        change = f"from {setting['text']} to {later}"
        return f"{setting['name']} needs a restart (`gcs restart`) to go {change}."
    return f"{setting['name']} is {setting['text']}."

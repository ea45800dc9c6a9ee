"""`gcs quota`: limits on what a job or a namespace may hold."""

import json
from collections.abc import Callable
from typing import Any

import click

from gcs.base.json_types import Json
from gcs.base.quantities import format_size, parse_count, parse_size
from gcs.cli import display
from gcs.cli.remote import Remote, address_option, inherited, json_option, print_json
from gcs.settings.loading import unquote

_USES_SHOWN = 30
_WHO = [
    click.Option(["--namespace"], metavar="NAME", help="All jobs of this namespace together."),
    click.Option(["--job"], metavar="JOB_ID", help="This job."),
    click.Option(["--each-job"], is_flag=True, help="Each job by itself, unless it has its own."),
]


def _parsed_by(parse: Callable[[str], object]) -> Callable[..., object]:
    def convert(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
        try:
            return None if text is None else parse(unquote(text))
        except (ValueError, OverflowError) as error:
            raise click.BadParameter(f"{error}.") from None

    return convert


def _parse_resources(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("""expected JSON such as '{"GPU": 8}', with the double quotes""") from None


@click.group("quota", invoke_without_command=True)
@address_option
@json_option
@click.pass_context
def command(ctx: click.Context, address: str | None, as_json: bool) -> None:
    """Show each quota with its use, or change one."""
    if ctx.invoked_subcommand:
        return
    found = Remote(address).ask("GetQuotas")
    if as_json:
        print_json(found)
        return
    display.show(
        display.table(
            "Quotas", ["For", "Allows"], [(_who(q), _limits(q)) for q in found["quotas"]]
        ),
        display.table(
            "In use, fullest first",
            ["By", "Of", ">Used", ">Limit"],
            [
                (
                    _who(use),
                    use["of"].removeprefix("resource:"),
                    _figure(use, "used"),
                    _figure(use, "limit"),
                )
                for use in found["use"][:_USES_SHOWN]
            ],
        ),
        *[display.text(f"{found['waiting']:,} actor(s) and group(s) wait for a quota.")]
        * bool(found["waiting"]),
    )


@command.command("set", params=[*_WHO])
@click.option("--actors", metavar="N", callback=_parsed_by(parse_count), help="Live actors.")
@click.option("--groups", metavar="N", callback=_parsed_by(parse_count), help="Placement groups.")
@click.option(
    "--bytes",
    metavar="SIZE",
    callback=_parsed_by(parse_size),
    help="KV entries, functions, packages and actors' arguments.",
)
@click.option(
    "--resources",
    metavar="JSON",
    callback=_parsed_by(_parse_resources),
    help="""Held through actors and groups, such as '{"GPU": 8}'.""",
)
@address_option
@json_option
@click.pass_context
def set_quota(ctx: click.Context, /, address: str | None, as_json: bool, **given: Any) -> None:
    """Set limits. Those that you do not name stay as they are, and nothing that runs is ended."""
    server, as_json = inherited(ctx, address, as_json)
    quota = server.ask("SetQuota", **{name: v for name, v in given.items() if v is not None})
    _report(quota, f"The quota of {_who(quota)} allows {_limits(quota)}.", as_json)


@command.command("unset", params=[*_WHO])
@address_option
@json_option
@click.pass_context
def unset_quota(ctx: click.Context, /, address: str | None, as_json: bool, **who: Any) -> None:
    """Remove a quota, with all of its limits."""
    server, as_json = inherited(ctx, address, as_json)
    quota = server.ask("UnsetQuota", **who)
    _report(quota, f"The quota of {_who(quota)} is removed.", as_json)


def _report(quota: Json, line: str, as_json: bool) -> None:
    if as_json:
        print_json(quota)
    else:
        display.show(display.text(line))


def _who(quota: Json) -> str:
    return f"{quota['scope'].replace('_', ' ')} {quota['name']}".strip()


def _limits(quota: Json) -> str:
    parts = [f"{quota[name]:,} {name}" for name in ("actors", "groups") if quota[name] is not None]
    if quota["bytes"] is not None:
        parts.append(f"{format_size(quota['bytes'])} stored")
    return ", ".join(filter(None, [*parts, display.resources(quota["resources"])]))


def _figure(use: Json, name: str) -> str:
    return format_size(use[name]) if use["of"] == "bytes" else f"{use[name]:,.10g}"

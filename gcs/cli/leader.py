"""`gcs leader` and `gcs failover`."""

import contextlib
import time

import click

from gcs.base.json_types import Json
from gcs.cli.remote import Remote, address_option, json_option, print_json, printable

_ASK_SECONDS = 2
_POLL_SECONDS = 0.05
_PROMOTION_SECONDS = 60


@click.command("leader")
@address_option
@json_option
def leader_command(address: str | None, as_json: bool) -> None:
    """Succeed on the leading head, and fail on any other."""
    leadership = Remote(address).ask("GetLeader", timeout=_ASK_SECONDS)
    if as_json:
        print_json(leadership)
    else:
        click.echo(printable(describe_role(leadership)))
    if not leadership["is_leader"]:
        raise SystemExit(1)


@click.command("failover")
@address_option
@json_option
def failover_command(address: str | None, as_json: bool) -> None:
    """Hand the cluster over to a standby head.

    The leading head ends, with the jobs and actors that run on it.
    """
    server = Remote(address)
    before = server.ask("Failover")
    started = time.monotonic()
    addresses = [*(each["address"] for each in before["standbys"]), server.address]
    after = _await_successor(addresses, before)
    seconds = time.monotonic() - started
    if as_json:
        print_json({"leader": after["leader"], "epoch": after["epoch"], "seconds": seconds})
    else:
        click.echo(printable(f"The head at {after['leader']} leads, after {seconds:.1f} s."))


def describe_role(leadership: Json) -> str:
    if "epoch" not in leadership:
        return "leader, without election"
    epoch = f"epoch {leadership['epoch']}"
    if leadership["role"] == "standby":
        return f"standby for {leadership['leader']}, {epoch}"
    if leadership["holds_lease"]:
        return f"leader, {epoch}"
    if leadership["is_leader"]:
        return f"leader, {epoch}; its lease has lapsed, and no standby is about to take over"
    return f"former leader, {epoch}; its lease has lapsed, and a standby may have taken over"


def _await_successor(addresses: list[str], before: Json) -> Json:
    """The standbys may be out of our reach, and the given address may follow the leader."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < _PROMOTION_SECONDS:
        for found in filter(None, map(_ask_if_leading, addresses)):
            if found["epoch"] > before["epoch"]:
                return found
            if waited > before["lease_seconds"]:
                raise click.ClickException("No standby has taken over, so the leader has gone on.")
        time.sleep(_POLL_SECONDS)
    raise click.ClickException(
        f"No head has answered as the leader in {_PROMOTION_SECONDS} s. Run `gcs status` on each."
    )


def _ask_if_leading(address: str) -> Json | None:
    # A channel that has failed would wait a second or more before it tries again.
    with contextlib.suppress(click.ClickException), contextlib.closing(Remote(address)) as head:
        leadership = head.ask("GetLeader", timeout=_ASK_SECONDS)
        return leadership if leadership.get("holds_lease") else None
    return None

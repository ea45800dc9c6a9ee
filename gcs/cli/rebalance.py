"""`gcs rebalance`: plan moves of actors between nodes, and carry them out."""

import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import click

from gcs.cli.remote import Remote, address_option, json_option, print_json, printable

Json = dict[str, Any]

_POLL_SECONDS = 0.1
_SHORT_ID = 12
_SHARE = click.FloatRange(0, 1)


@click.command("rebalance")
@click.option(
    "--strategy",
    type=click.Choice(["spread", "compact"]),
    default="spread",
    show_default=True,
    help="spread evens out the nodes' load. compact empties lightly used nodes.",
)
@click.option("--apply", is_flag=True, help="Carry the plan out. Each move restarts an actor.")
@click.option(
    "--max-moves",
    type=click.IntRange(1, 1000),
    default=100,
    show_default=True,
    help="The most moves in the plan.",
)
@click.option(
    "--tolerance",
    type=_SHARE,
    default=0.1,
    show_default=True,
    help="spread: the gap in load between two nodes that is left alone.",
)
@click.option(
    "--below",
    type=_SHARE,
    default=0.5,
    show_default=True,
    help="compact: the load under which a node is emptied.",
)
@click.option(
    "--at-once",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="Actors that are down at the same time.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=120,
    show_default=True,
    help="Seconds for an actor to come back. If one does not, no further move starts.",
)
@address_option
@json_option
def command(
    address: str | None, as_json: bool, apply: bool, at_once: int, timeout: float, **options: Any
) -> None:
    """Print a plan that moves actors between nodes, or carry it out.

    Only restartable actors move, and only those of jobs with the metadata gcs.rebalance=true.
    """
    remote = Remote(address)
    plan = remote.ask("PlanRebalance", timeout=120, **options)
    if not as_json:
        click.echo("\n".join(map(printable, _describe(plan, apply))))
    if apply:
        for move in _carry_out(remote, plan["moves"], at_once, timeout):
            if not as_json:
                detail = f" ({move['detail']})" if move["detail"] else ""
                click.echo(printable(f"{_actor(move)}: {move['outcome']}{detail}"))
    if as_json:
        print_json(plan)
    if apply and (missed := sum(move["outcome"] != "moved" for move in plan["moves"])):
        raise click.ClickException(f"{missed} of {len(plan['moves'])} moves did not go as planned.")


def _describe(plan: Json, apply: bool) -> Iterator[str]:
    moves = plan["moves"]
    yield f"Moves planned by {plan['strategy']}: {len(moves) or 'none'}."
    for move in moves:
        yield f"  {_actor(move)}: {move['source'][:_SHORT_ID]} -> {move['target'][:_SHORT_ID]}"
    if moves:
        yield "Load of each node's fullest resource:"
    for node in plan["nodes"]:
        loads = f"{node['load_before']:.0%} -> {node['load_after']:.0%}"
        yield f"  {node['node_id'][:_SHORT_ID]} ({node['address']}): {loads}"
    for obstacle, count in plan["obstacles"].items():
        yield f"{obstacle} ({count})."
    if plan["cut_short"]:
        yield "The plan stops at --max-moves."
    if moves:
        yield plan["loses"]
        if not apply:
            yield "Nothing was changed. Add --apply to plan again and carry it out."


def _actor(move: Json) -> str:
    name = f" {move['name']!r}" if move["name"] else ""
    return f"{move['class_name']}{name} {move['actor_id']}"


def _carry_out(remote: Remote, moves: list[Json], at_once: int, timeout: float) -> Iterator[Json]:
    """Yields each move as it ends, with its `outcome` and a `detail`."""
    unstarted, under_way = deque(moves), list[tuple[Json, int, float]]()
    failed = False
    while under_way or (unstarted and not failed):
        while unstarted and not failed and len(under_way) < at_once:
            move = unstarted.popleft()
            arguments = {key: move[key] for key in ("actor_id", "source", "target")}
            answer = remote.ask("MoveActor", **arguments)
            if answer["refusal"]:
                yield _ended(move, "skipped", answer["refusal"])
            else:
                under_way.append((move, answer["restarts"], time.monotonic() + timeout))
        time.sleep(_POLL_SECONDS)
        for entry in list(under_way):
            if move_ended := _check(remote, *entry):
                under_way.remove(entry)
                failed |= move_ended["outcome"] == "failed"
                yield move_ended
    for move in unstarted:
        yield _ended(move, "skipped", "an earlier move failed")


def _check(remote: Remote, move: Json, restarts: int, deadline: float) -> Json | None:
    actor = remote.ask("LocateActor", actor_id=move["actor_id"])
    advice = f"; see `gcs why {move['actor_id']}`"
    if actor["state"] == "ALIVE" and actor["restarts"] > restarts:
        if actor["node_id"] == move["target"]:
            return _ended(move, "moved", "")
        where = actor["node_id"][:_SHORT_ID]
        return _ended(move, "restarted", f"on {where}, since its target did not take it")
    if actor["state"] == "DEAD":
        return _ended(move, "failed", f"it is dead{advice}")
    if time.monotonic() > deadline:
        return _ended(move, "failed", f"it is not back in time{advice}")
    return None


def _ended(move: Json, outcome: str, detail: str) -> Json:
    move.update(outcome=outcome, detail=detail)
    return move

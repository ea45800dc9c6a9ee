"""`gcs status`: how the server is doing."""

import contextlib
import json
import math
import time
from collections.abc import Iterator
from typing import Any

import click
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from gcs.base.json_types import Json
from gcs.base.latency import Latency
from gcs.base.quantities import format_size
from gcs.cli import display
from gcs.cli.display import duration
from gcs.cli.leader import describe_role
from gcs.cli.remote import Remote, address_option, json_option, print_json

_ROWS = 8
_PERCENTILES = {"p50_seconds": 50, "p99_seconds": 99}


@click.command("status")
@click.option("--watch", is_flag=True, help="Keep it live, until Ctrl-C.")
@click.option(
    "--interval",
    type=click.FloatRange(0.1, 3600),
    default=2,
    show_default=True,
    metavar="SECONDS",
    help="Between the updates of --watch.",
)
@address_option
@json_option
def command(watch: bool, interval: float, address: str | None, as_json: bool) -> None:
    """Show the server's memory, calls, queues and lag."""
    if math.isnan(interval):  # It passes any range.
        raise click.BadParameter("it is not a number.", param_hint="--interval")
    server = Remote(address)
    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            _watch(server, interval, as_json)
    elif as_json:
        print_json(server.ask("GetStatus"))
    else:
        display.show(render(server.address, server.ask("GetStatus")))


def _watch(server: Remote, interval: float, as_json: bool) -> None:
    console = display.console()
    is_live = console.is_terminal and not as_json
    live = Live(console=console, auto_refresh=False)
    earlier = None
    with live if is_live else contextlib.nullcontext():
        for status in _follow(server, interval):
            if as_json:
                click.echo(json.dumps({"error": status} if isinstance(status, str) else status))
                continue
            if isinstance(status, str):
                view: RenderableType = display.text(f"{status} Trying again.", "red")
            else:
                view, earlier = render(server.address, status, earlier), status
            if is_live:
                live.update(view, refresh=True)
            else:
                display.show(view)
                click.echo()


def _follow(server: Remote, interval: float) -> Iterator[Json | str]:
    """Only the first failure is fatal: a server that restarts is worth watching."""
    yield server.ask("GetStatus", buckets=True)
    while True:
        time.sleep(interval)
        try:
            yield server.ask("GetStatus", buckets=True, timeout=10)
        except click.ClickException as error:
            yield error.message


def render(address: str, status: Json, earlier: Json | None = None) -> RenderableType:
    """With an `earlier` status of the same process, rates and latencies are those since then."""
    if earlier and (
        earlier["pid"] != status["pid"]
        or earlier["uptime_seconds"] >= status["uptime_seconds"]
        or "methods" not in earlier  # It has been promoted since.
    ):
        earlier = None
    seconds = status["uptime_seconds"] - (earlier["uptime_seconds"] if earlier else 0)
    cpu_seconds = status["cpu_seconds"] - (earlier["cpu_seconds"] if earlier else 0)
    period = f"in the last {duration(seconds)}" if earlier else "since the start"
    heading = (
        f"lean-gcs {status['version']} at {address}, pid {status['pid']}, "
        f"up {duration(status['uptime_seconds'])}"
    )
    if restarts := status.get("restarts"):
        heading += f", after {restarts:,} restart(s)"
    if "accounts" not in status:
        return Group(display.text(heading, "bold"), display.facts(_standby_overview(status)))
    accounts = sorted(status["accounts"].items(), key=lambda item: -item[1]["bytes"])
    return Group(
        display.text(heading, "bold"),
        display.facts(_overview(status, f"{cpu_seconds / seconds:.0%} of a core {period}")),
        display.table(
            f"Busiest methods {period}",
            ["Method", ">Calls", ">Per s", ">p50", ">p99", ">Parked", ">Errors"],
            _busiest_methods(status, earlier, seconds),
        ),
        display.table(
            "Largest tables in RAM",
            ["Table", ">Entries", ">Size"],
            [
                (name, int(usage["entries"]), format_size(usage["bytes"]))
                for name, usage in accounts[:_ROWS]
            ],
        ),
    )


def _overview(status: Json, cpu: str) -> Iterator[tuple[str, str | Text]]:
    memory, store, slots = status["memory"], status["store"], status["slots"]
    rss, budget = memory["rss_bytes"], memory["budget_bytes"]
    line = f"{format_size(rss)} of {format_size(budget)} ({rss / budget:.0%})"
    if memory["is_refusing"]:
        yield "Memory", display.text(f"{line}: REFUSING new work", "bold red")
    elif memory["is_near_budget"]:
        yield "Memory", display.text(f"{line}: near the budget, shedding buffers", "yellow")
    else:
        yield "Memory", line
    line = f"{format_size(store['disk_bytes'])} on disk, {store['commits']:,} commits"
    if spooled := store.get("log_spool_bytes"):
        line += f", and {format_size(spooled)} for logs that wait"
    is_full = store["disk_is_full"]
    yield "Store", display.text(f"{line}: the disk is FULL", "bold red") if is_full else line
    if count := store["records_set_aside"]:
        line = f"{count:,} record(s) could not be read and were set aside; see gcs_server.out"
        yield "Damage", display.text(line, "yellow")
    if redis := store["redis"]:
        line = f"{redis['address']}, {format_size(redis['waiting_bytes'])} waiting"
        warning = display.text(f"{line}: UNREACHABLE ({redis['problem']})", "bold red")
        yield "Redis", line if redis["is_reachable"] else warning
    if leadership := status.get("leadership"):
        yield from _leader_overview(leadership)
    live = ("nodes", "jobs", "workers", "actors", "placement_groups")
    yield "Live", _counts({name: status["accounts"][name]["entries"] for name in live})
    yield "Ended", _counts({name: store["history"][name]["entries"] for name in live})
    kinds = ("posted", "busy", "parked", "waiting")
    yield "Slots", f"{slots['total']:,}: {_counts({kind: slots[kind] for kind in kinds})}"
    depths = (f"{name} {queue['depth']:,}" for name, queue in status["queues"].items())
    yield "Queues", ", ".join(depths)
    drops = status["drops"] | {"calls": slots["refused"], "refusals": memory["refusals"]}
    drops["slow_requests"] = memory.get("surges", {}).get("requests_cancelled", 0)
    yield "Dropped", _counts({name: count for name, count in drops.items() if count}) or "nothing"
    worst = duration(status["worst_loop_lag_seconds"])
    yield "Loop lag", f"{duration(status['loop_lag_seconds'])}; at worst {worst} in the last minute"
    yield "CPU", cpu
    opened = ("asyncio_tasks", "channels", "descriptors")
    yield "Open", _counts({name: status[name] for name in opened})
    if status["profile"]:
        yield "Profiling", display.text(status["profile"], "yellow")


def _leader_overview(leadership: Json) -> Iterator[tuple[str, str | Text]]:
    yield (
        "Role",
        display.text(describe_role(leadership), "" if leadership["holds_lease"] else "bold red"),
    )
    standbys = ", ".join(
        f"{each['address']} (its copy is {duration(each['lag_seconds'])} old)"
        for each in leadership["standbys"]
    )
    yield "Standbys", display.text(standbys or "none", "" if standbys else "yellow")


def _standby_overview(status: Json) -> Iterator[tuple[str, str | Text]]:
    memory, redis, leadership = status["memory"], status["store"]["redis"], status["leadership"]
    yield "Role", display.text(describe_role(leadership))
    yield "Copy", f"{duration(leadership['lag_seconds'])} old"
    yield "Memory", f"{format_size(memory['rss_bytes'])} of {format_size(memory['budget_bytes'])}"
    warning = display.text(f"UNREACHABLE ({redis['problem']})", "bold red")
    yield "Redis", redis["address"] if redis["is_reachable"] else warning


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def _busiest_methods(status: Json, earlier: Json | None, seconds: float) -> list[list[Any]]:
    rows: list[list[Any]] = []
    before = earlier["methods"] if earlier else {}
    for name, totals in status["methods"].items():
        method = _difference(totals, before[name]) if name in before else totals
        if method["calls"] or method["parked"]:
            rows.append(
                [
                    _short_name(name),
                    method["calls"],
                    f"{method['calls'] / seconds:,.1f}",
                    *(duration(method[p]) if method[p] else "" for p in _PERCENTILES),
                    method["parked"] or None,
                    method["errors"] or None,
                ]
            )
    return sorted(rows, key=lambda row: -row[1])[:_ROWS]


def _difference(now: Json, before: Json) -> Json:
    latency = Latency()
    latency.counts = [a - b for a, b in zip(now["buckets"], before["buckets"], strict=True)]
    return {
        **now,
        **{name: now[name] - before[name] for name in ("calls", "errors")},
        **{name: latency.percentile(percent) for name, percent in _PERCENTILES.items()},
    }


def _short_name(name: str) -> str:
    service, _, method = name.rpartition("/")
    return f"{method} (logs)" if service.startswith("ObservabilityPubSub") else method

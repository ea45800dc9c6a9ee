"""The one definition of our settings. Flags, variables, the file and the manual come from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from gcs.base.quantities import parse_count, parse_duration, parse_size, parse_switch

PARSERS: dict[str, Callable[[str], Any]] = {
    "size": parse_size,
    "duration": parse_duration,
    "count": parse_count,
    "switch": parse_switch,
    "text": str.strip,
}
_SMALL_BUDGET = 256 << 20


@dataclass(frozen=True, slots=True)
class Setting:
    kind: str
    default: str
    help: str
    least: str | None = None
    most: str | None = None
    budget_divisor: int | None = None
    """If set, the default is lowered to the memory budget divided by this."""
    tapers: bool = False
    """Under a small budget, most of which the idle server takes, it falls faster than that."""
    applies: Literal["at once", "at a restart", "at a head's start"] = "at once"
    """When a change takes effect. The last kind is needed before the stored changes are read."""

    def default_under(self, budget: int) -> Any:
        value = PARSERS[self.kind](self.default)
        if not self.budget_divisor:
            return value
        if self.tapers and budget < _SMALL_BUDGET:
            budget = budget * budget // _SMALL_BUDGET
        return min(value, budget // self.budget_divisor)

    def describe_default(self) -> str:
        if not self.budget_divisor:
            return self.default
        if self.kind == "size":
            return f"{self.default}, or 1/{self.budget_divisor} of the budget if less"
        text = f"{self.default}, or one per {self.budget_divisor >> 10} KiB of budget if fewer"
        return f"{text}; fewer still under {_SMALL_BUDGET >> 20} MiB" if self.tapers else text


def _setting(kind: str, default: str, text: str, **limits: Any) -> Any:
    return field(metadata={"setting": Setting(kind, default, text, **limits)})


@dataclass(slots=True)
class Settings:
    """The server has one of these, which `LiveSettings` changes in place."""

    memory_budget: int = _setting(
        "size",
        "",
        "Ceiling on resident memory. By default half of the container's or machine's memory.",
        least="128MiB",
    )
    max_concurrent_calls: int = _setting(
        "count",
        "64",
        "Call slots: how many calls are served at once.",
        least="1",
        most="1000000",
        applies="at a restart",
    )
    max_parked_calls: int = _setting(
        "count",
        "400000",
        "Calls that may stay open without a slot, such as long polls. One method gets half.",
        least="1",
        budget_divisor=24 << 10,
    )
    max_waiting_calls: int = _setting(
        "count",
        "20000",
        "Accepted calls that may wait for their turn behind others of their kind or client.",
        least="1",
        budget_divisor=160 << 10,
        applies="at a restart",
    )
    max_calls_per_connection: int = _setting(
        "count",
        "400000",
        "Calls that one connection may have open. Its client holds the rest back.",
        least="64",
        most="1000000000",
        budget_divisor=160 << 10,
        tapers=True,
        applies="at a restart",
    )
    max_connections: int = _setting(
        "count",
        "1000000",
        "Incoming connections. Each raylet, worker, driver and agent holds one.",
        least="1",
        most="1000000000",
        budget_divisor=32 << 10,
        applies="at a restart",
    )
    max_message_size: int = _setting(
        "size",
        "512MiB",
        "Largest request. Ray's max_grpc_message_size applies too.",
        least="64KiB",
        most="950MB",
        budget_divisor=16,
        applies="at a restart",
    )
    max_subscriptions: int = _setting(
        "count",
        "200000",
        "Keys that one subscriber listens to. Past it, it gets the whole channel.",
        least="16",
    )
    max_subscribers: int = _setting(
        "count",
        "200000",
        "Subscribers of each pub/sub service. Raylets, workers and drivers are taken beyond it.",
        least="1",
        budget_divisor=16 << 10,
    )
    max_bundles_per_group: int = _setting(
        "count", "20000", "Bundles in one placement group.", least="1"
    )
    send_buffer: int = _setting(
        "size",
        "32MiB",
        "Replies on their way out. Above it, listings and large values wait.",
        least="64KiB",
        budget_divisor=16,
    )
    view_bandwidth: int = _setting(
        "size",
        "128MiB",
        "Bytes a second for telling raylets how busy the others are. Above it, they take turns.",
        least="64KiB",
    )
    log_buffer: int = _setting(
        "size",
        "32MiB",
        "Logs, errors and usage reports that subscribers have yet to fetch, mostly on disk.",
        least="64KiB",
        budget_divisor=8,
    )
    task_event_buffer: int = _setting(
        "size",
        "192MiB",
        "Task events. Ray's task_events_max_num_task_in_gcs caps their count.",
        least="64KiB",
        budget_divisor=4,
    )
    subscriber_backlog: int = _setting(
        "size",
        "1GiB",
        "Disk for control-plane messages that slow subscribers have yet to fetch.",
        least="64KiB",
    )
    history_age: float = _setting(
        "duration", "7d", "How long dead actors, workers, nodes, jobs and groups are kept."
    )
    history_size: int = _setting("size", "1GiB", "Disk for that history.")
    history_reply_size: int = _setting(
        "size",
        "64MiB",
        "History or task events in one listing; the oldest are left out.",
        budget_divisor=32,
    )
    job_history_reply_size: int = _setting(
        "size", "1MiB", "Finished jobs in one listing, which every joining raylet fetches."
    )
    sweep_interval: float = _setting(
        "duration", "10s", "How often we look for what has outlived its owner.", least="50ms"
    )
    storage_path: str = _setting(
        "text",
        "",
        "Folder of one session's store. By default `lean_gcs` in Ray's session folder.",
        applies="at a head's start",
    )
    disk_reserve: int = _setting(
        "size",
        "32MiB",
        "Disk held back, to keep committing when something else fills it.",
        applies="at a restart",
    )
    actor_concurrency: int = _setting(
        "count", "256", "Items that the actor queue works on at once.", least="1"
    )
    group_concurrency: int = _setting(
        "count", "32", "Placement groups being placed at once.", least="1"
    )
    node_concurrency: int = _setting(
        "count", "64", "Nodes being reconciled at once after a restart.", least="1"
    )
    cleanup_concurrency: int = _setting(
        "count", "16", "Items that the clean-up queue works on at once.", least="1"
    )
    group_hold: float = _setting(
        "duration",
        "3s",
        "How long a waiting group holds later ones back while it makes no progress.",
    )
    preemption: bool = _setting(
        "switch", "false", "Let a placement group that cannot fit evict groups of lower priority."
    )
    max_evictions: int = _setting("count", "3", "How often one placement group may be evicted.")
    redis_buffer: int = _setting(
        "size",
        "64MiB",
        "Writes that wait for Redis. Above it, clients are told to try again.",
        least="64KiB",
        budget_divisor=16,
    )
    lease_duration: float = _setting(
        "duration",
        "3s",
        "With leader election, how long a standby waits for a silent leader.",
        least="1s",
        most="15s",
        applies="at a restart",
    )
    metrics_port: int = _setting(
        "count",
        "0",
        "Port of the Prometheus endpoint. With 0 there is none.",
        most="65535",
        applies="at a restart",
    )
    metrics_host: str = _setting(
        "text", "127.0.0.1", "Address that this endpoint listens on.", applies="at a restart"
    )
    profile_from_start: bool = _setting(
        "switch",
        "false",
        "Track allocations from start-up, for `gcs profile memory`.",
        applies="at a head's start",
    )
    max_reports: int = _setting(
        "count",
        "10",
        "Reports on memory and stalls that the server may write to the log folder.",
        applies="at a restart",
    )
    stall_report_after: float = _setting(
        "duration",
        "5s",
        "How long the event loop must stall to cause a report.",
        least="100ms",
        applies="at a restart",
    )


DEFINITIONS: dict[str, Setting] = {item.name: item.metadata["setting"] for item in fields(Settings)}

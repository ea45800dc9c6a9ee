"""The server's state in figures."""

import asyncio
import os
import time
from typing import TYPE_CHECKING, Any

from gcs import __version__
from gcs.memory.system import open_descriptors
from gcs.observe.vitals import Vitals
from gcs.tables.ports import HISTORY_TABLES, Table

if TYPE_CHECKING:
    from gcs.runtime.app import App


def describe_status(app: "App", vitals: Vitals, *, buckets: bool = False) -> dict[str, Any]:
    """`buckets` adds each method's latency histogram."""
    return {
        "version": __version__,
        "pid": os.getpid(),
        "uptime_seconds": time.time() - app.started_at,
        "cpu_seconds": time.process_time(),
        "memory": describe_rss(app, vitals),
        "accounts": {name: usage._asdict() for name, usage in app.env.ledger.usage().items()},
        "store": _store(app),
        "slots": _slots(app),
        "queues": _queues(app),
        "drops": _drops(app),
        "counters": dict(app.env.counters),
        "loop_lag_seconds": app.clock.lag,
        "worst_loop_lag_seconds": max(vitals.lags_of_last_minute, default=0.0),
        "asyncio_tasks": len(asyncio.all_tasks()),
        "channels": app.peers.channel_usage().entries,
        "descriptors": open_descriptors(),
        "calls": _calls(app),
        "methods": _methods(app, buckets),
        "unauthenticated_calls": app.dispatcher.unauthenticated,
    }


def describe_rss(app: "App", vitals: Vitals) -> dict[str, Any]:
    governor = app.governor
    accounted = app.env.ledger.total()
    return {
        "rss_bytes": governor.rss,
        "budget_bytes": governor.budget,
        "surge_reserve_bytes": 0,
        "accounted_bytes": accounted,
        "baseline_bytes": vitals.baseline_bytes,
        "unexplained_bytes": governor.rss - vitals.baseline_bytes - accounted,
        "shed_bytes": governor.shed_bytes,
        "is_near_budget": governor.is_near,
        "is_refusing": governor.is_refusing,
        "refusals": governor.refusals,
        "surges": {
            "pauses_in_accepting": 0,
            "pauses_in_reading": 0,
            "requests_cancelled": app.dispatcher.slots.cancelled,
        },
        "allocator": app.allocator.name,
    }


def _store(app: "App") -> dict[str, Any]:
    storage = app.storage
    return {
        "path": storage.path,
        "durable": storage.durable,
        "disk_bytes": storage.disk.size(),
        "log_spool_bytes": storage.log_spool.size,
        "disk_is_full": storage.disk.full,
        "commits": app.committer.commits,
        "records_set_aside": len(storage.store.keys(Table.SET_ASIDE, limit=1000)),
        "redis": storage.redis_status(),
        "history": {name: storage.store.history_usage(name)._asdict() for name in HISTORY_TABLES},
    }


def _slots(app: "App") -> dict[str, int]:
    slots = app.dispatcher.slots
    return {
        "total": slots.total,
        "posted": slots.total - slots.busy,
        "busy": slots.busy,
        "most_busy": slots.most_busy,
        "waiting": slots.waiting,
        "slow": slots.slow,
        "parked": app.dispatcher.parked.total,
        "refused": slots.refused,
    }


def _queues(app: "App") -> dict[str, dict[str, float]]:
    return {
        queue.name: {
            "depth": queue.depth,
            "concurrency": queue.concurrency,
            "adds": queue.adds,
            "retries": queue.retries,
            "started": queue.started,
            "wait_seconds": queue.wait_seconds,
            "work_seconds": queue.work_seconds,
        }
        for queue in app.cluster.queues
    }


def _drops(app: "App") -> dict[str, int]:
    cluster = app.cluster
    return {
        "log_messages": cluster.publishers.logs.backlog.dropped,
        "control_messages": cluster.publishers.control.backlog.dropped,
        "task_attempts": cluster.tasks.attempts_dropped,
        "profile_events": cluster.tasks.profile_events_dropped,
        "large_reports": app.dispatcher.large_requests.reports_dropped,
    }


def _calls(app: "App") -> dict[str, int]:
    """By the method's bare name, which a few services share."""
    counts: dict[str, int] = {}
    for route in app.dispatcher.routes.values():
        name = route.name.rpartition("/")[2]
        counts[name] = counts.get(name, 0) + route.calls
    return counts


def _methods(app: "App", buckets: bool) -> dict[str, dict[str, Any]]:
    """Those that were called, by their full name. A call's time includes what it spent parked."""
    return {
        route.name: {
            "calls": route.calls,
            "errors": route.errors,
            "parked": app.dispatcher.parked.by_method[route.name],
            "seconds": route.latency.total_seconds,
            "p50_seconds": route.latency.percentile(50),
            "p99_seconds": route.latency.percentile(99),
            **({"buckets": list(route.latency.counts)} if buckets else {}),
        }
        for route in app.dispatcher.routes.values()
        if route.calls
    }

"""The server's state in figures."""

import asyncio
import os
import time
from typing import TYPE_CHECKING, Any

from gcs import __version__
from gcs.memory.system import open_descriptors
from gcs.tables.ports import HISTORY_TABLES

if TYPE_CHECKING:
    from gcs.runtime.app import App


def describe_status(app: "App") -> dict[str, Any]:
    app.governor.check()
    return {
        "version": __version__,
        "pid": os.getpid(),
        "uptime_seconds": time.time() - app.started_at,
        "memory": _memory(app),
        "accounts": {name: usage._asdict() for name, usage in app.env.ledger.usage().items()},
        "store": _store(app),
        "slots": _slots(app),
        "queues": _queues(app),
        "drops": _drops(app),
        "counters": dict(app.env.counters),
        "loop_lag_seconds": app.clock.lag,
        "asyncio_tasks": len(asyncio.all_tasks()),
        "channels": app.peers.channel_usage().entries,
        "descriptors": open_descriptors(),
        "calls": _calls(app),
    }


def _memory(app: "App") -> dict[str, Any]:
    governor = app.governor
    return {
        "rss_bytes": governor.rss,
        "budget_bytes": governor.budget,
        "accounted_bytes": sum(usage.bytes for usage in app.env.ledger.usage().values()),
        "shed_bytes": governor.shed_bytes,
        "is_refusing": governor.is_refusing,
        "refusals": governor.refusals,
        "allocator": app.allocator.name,
    }


def _store(app: "App") -> dict[str, Any]:
    storage = app.storage
    return {
        "path": storage.path,
        "durable": storage.durable,
        "disk_bytes": storage.disk.size(),
        "disk_is_full": storage.disk.full,
        "commits": app.committer.commits,
        "history": {name: storage.store.history_usage(name)._asdict() for name in HISTORY_TABLES},
    }


def _slots(app: "App") -> dict[str, int]:
    slots = app.dispatcher.slots
    return {
        "total": slots.total,
        "posted": slots.posted,
        "busy": slots.busy,
        "most_busy": slots.most_busy,
        "waiting": slots.waiting,
        "slow": slots.slow,
        "parked": app.dispatcher.parked,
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
    }


def _calls(app: "App") -> dict[str, int]:
    """By the method's bare name, which a few services share."""
    counts: dict[str, int] = {}
    for route in app.dispatcher.routes.values():
        name = route.name.rpartition("/")[2]
        counts[name] = counts.get(name, 0) + route.calls
    return counts

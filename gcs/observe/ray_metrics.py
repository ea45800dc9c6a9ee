"""The cluster in figures, under the names and labels that Ray's dashboards query."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from gcs.tables.actors import record as actor_record
from gcs.tables.cluster import Cluster
from gcs.tables.groups import record as group_record

Labels = tuple[tuple[str, str], ...]

_MOST_CLASSES = 256
_FROM_GCS = ("Source", "gcs")


class Metric(NamedTuple):
    name: str
    """Ray's agent puts `ray_` before it."""
    description: str
    values: dict[Labels, int]
    is_counter: bool = False


def cluster_metrics(cluster: Cluster) -> Iterator[Metric]:
    counters, tasks = cluster.env.counters, cluster.tasks
    yield Metric("actors", "Actors by state and class.", _actors(cluster))
    yield Metric("placement_groups", "Placement groups by state.", _groups(cluster))
    running = sum(not job.finished for job in cluster.jobs.live.values())
    yield Metric("running_jobs", "Jobs that are running.", {(): running})
    for name, description, counter in (
        ("finished_jobs", "Jobs that have finished.", "jobs_finished"),
        ("node_failure_total", "Nodes that died unexpectedly.", "node_failures"),
    ):
        yield Metric(name, description, {(): counters[counter]}, is_counter=True)
    yield Metric(
        "unintentional_worker_failures_total",
        "Workers that crashed or ran out of memory.",
        {(): counters["workers_crashed"] + counters["workers_out_of_memory"]},
        is_counter=True,
    )
    prefix = "gcs_task_manager_task_events_"
    yield Metric(prefix + "reported", "Task events received.", {(): tasks.reported})
    yield Metric(prefix + "stored", "Task attempts held.", {(): tasks.usage().entries})
    yield Metric(
        prefix + "dropped",
        "Task attempts and profile events that were dropped.",
        {
            (("Type", "STATUS_EVENT"),): tasks.attempts_dropped,
            (("Type", "PROFILE_EVENT"),): tasks.profile_events_dropped,
        },
    )


def _actors(cluster: Cluster) -> dict[Labels, int]:
    table = cluster.actors.table
    counts = Counter(map(attrgetter("state", "class_name"), table.by_id.values()))
    for class_name, count in table.destroyed_by_class.items():
        counts[actor_record.DEAD, class_name] += count
    by_class: Counter[str] = Counter()
    for (_, class_name), count in counts.items():
        by_class[class_name] += count
    # Class names are the user's, so only the commonest become labels.
    named = {class_name for class_name, _ in by_class.most_common(_MOST_CLASSES)}
    values: Counter[Labels] = Counter()
    for (state, class_name), count in counts.items():
        name = ("Name", class_name if class_name in named else "(other)")
        values[("State", actor_record.STATE_NAMES[state]), name, _FROM_GCS, ("JobId", "")] += count
    return values


def _groups(cluster: Cluster) -> dict[Labels, int]:
    counts = Counter(map(attrgetter("state"), cluster.groups.table.by_id.values()))
    counts[group_record.REMOVED] = cluster.env.counters["groups_removed"]
    return {
        (("State", name), _FROM_GCS): counts[state]
        for state, name in group_record.STATE_NAMES.items()
    }

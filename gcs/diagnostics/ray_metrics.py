"""The cluster in figures, under the names and labels that Ray's dashboards query."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from gcs.cluster.actors import record as actor_record
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups import record as group_record
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.tasks.buffer import TaskEventBuffer

Labels = tuple[tuple[str, str], ...]

_MAX_CLASSES = 256
_FROM_GCS = ("Source", "gcs")


class Metric(NamedTuple):
    name: str
    """Ray's agent puts `ray_` before it."""
    description: str
    values: dict[Labels, int]
    is_counter: bool = False


class RayMetrics:
    def __init__(
        self,
        counters: Counter[str],
        jobs: Jobs,
        actor_table: ActorTable,
        group_table: GroupTable,
        tasks: TaskEventBuffer,
    ) -> None:
        self._counters = counters
        self._jobs = jobs
        self._actor_table = actor_table
        self._group_table = group_table
        self._tasks = tasks

    def collect(self) -> Iterator[Metric]:
        counters, tasks = self._counters, self._tasks
        yield Metric("actors", "Actors by state and class.", self._actors())
        yield Metric("placement_groups", "Placement groups by state.", self._groups())
        running = sum(not job.finished for job in self._jobs.live.values())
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

    def _actors(self) -> dict[Labels, int]:
        table = self._actor_table
        counts = Counter(map(attrgetter("state", "class_name"), table.by_id.values()))
        for class_name, count in table.destroyed_by_class.items():
            counts[actor_record.DEAD, class_name] += count
        by_class: Counter[str] = Counter()
        for (_, class_name), count in counts.items():
            by_class[class_name] += count
        # Class names are the user's, so only the commonest become labels.
        named = {class_name for class_name, _ in by_class.most_common(_MAX_CLASSES)}
        values: Counter[Labels] = Counter()
        for (state, class_name), count in counts.items():
            name = ("Name", class_name if class_name in named else "(other)")
            values[("State", actor_record.STATE_NAMES[state]), name, _FROM_GCS, ("JobId", "")] += (
                count
            )
        return values

    def _groups(self) -> dict[Labels, int]:
        counts = Counter(map(attrgetter("state"), self._group_table.by_id.values()))
        counts[group_record.REMOVED] = self._counters["groups_removed"]
        return {
            (("State", name), _FROM_GCS): counts[state]
            for state, name in group_record.STATE_NAMES.items()
        }

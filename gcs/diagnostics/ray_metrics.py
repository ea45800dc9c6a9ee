"""The cluster in figures, under the names and labels that Ray's dashboards query."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from gcs.base.latency import Latency
from gcs.cluster.actors import record as actor_record
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups import record as group_record
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.tasks.buffer import TaskEventBuffer
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.protos.groups_pb2 import PlacementGroupStats

Labels = tuple[tuple[str, str], ...]

_MAX_CLASSES = 256
_MAX_JOBS = 1000
_FROM_GCS = ("Source", "gcs")


class Metric(NamedTuple):
    name: str
    """Ray's agent puts `ray_` before it."""
    description: str
    values: Mapping[Labels, float]
    is_counter: bool = False
    ends_at_zero: bool = True
    """The agent repeats a gauge's last value for a while, so one that has gone needs a 0."""


class Histogram(NamedTuple):
    name: str
    description: str
    bounds_ms: tuple[float, ...]
    values: Mapping[Labels, Latency]


_ByStateAndClass = Counter[tuple[actor_record.State, str]]


class RayMetrics:
    def __init__(
        self,
        env: Environment,
        jobs: Jobs,
        actor_table: ActorTable,
        group_table: GroupTable,
        tasks: TaskEventBuffer,
    ) -> None:
        self._counters = env.counters
        self._clock = env.clock
        self._store = env.store
        self._jobs = jobs
        self._actor_table = actor_table
        self._group_table = group_table
        self._tasks = tasks

    def collect(self) -> Iterator[Metric]:
        counters, tasks = self._counters, self._tasks
        actors = Counter(map(attrgetter("state", "class_name"), self._actor_table.by_id.values()))
        yield Metric("actors", "Actors by state and class.", self._actors(actors.copy()))
        yield Metric("placement_groups", "Placement groups by state.", self._groups())
        yield Metric("gcs_actors_count", "Actors by stage.", self._actor_stages(actors))
        yield Metric(
            "gcs_placement_group_count", "Placement groups by stage.", self._group_stages()
        )
        running, now_ms = (
            [j for j in self._jobs.live.values() if not j.finished],
            self._clock.now_ms(),
        )
        yield Metric("running_jobs", "Jobs that are running.", {(): len(running)})
        ages: dict[Labels, float] = {
            (("JobId", job.id.hex()),): (now_ms - job.started_ms) / 1000
            for job in islice(running, _MAX_JOBS)
        }
        yield Metric("job_duration_s", "How long each job has run.", ages, ends_at_zero=False)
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

    def _actors(self, counts: _ByStateAndClass) -> dict[Labels, int]:
        for class_name, count in self._actor_table.destroyed_by_class.items():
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

    def _actor_stages(self, actors: _ByStateAndClass) -> dict[Labels, int]:
        counts: Counter[int] = Counter()
        for (state, _), count in actors.items():
            counts[state] += count
        return _by_state(
            Registered=actors.total(),
            Unresolved=counts[actor_record.UNREADY],
            Pending=counts[actor_record.PENDING] + counts[actor_record.RESTARTING],
            Created=counts[actor_record.ALIVE],
            Destroyed=self._store.history_count(Table.ACTORS),
        )

    def _group_stages(self) -> dict[Labels, int]:
        groups = self._group_table.by_id.values()
        waiting = [each.scheduling_state for each in groups if each.state != group_record.CREATED]
        infeasible = waiting.count(PlacementGroupStats.INFEASIBLE)
        return _by_state(
            Registered=len(groups), Pending=len(waiting) - infeasible, Infeasible=infeasible
        )

    def _groups(self) -> dict[Labels, int]:
        counts = Counter(map(attrgetter("state"), self._group_table.by_id.values()))
        counts[group_record.REMOVED] = self._counters["groups_removed"]
        return {
            (("State", name), _FROM_GCS): counts[state]
            for state, name in group_record.STATE_NAMES.items()
        }


def _by_state(**counts: int) -> dict[Labels, int]:
    return {(("State", state),): count for state, count in counts.items()}

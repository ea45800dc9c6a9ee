"""Which jobs hold the resources that something waits for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice

from gcs.base import ids
from gcs.base.sliced import Sliced
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.tasks.buffer import TaskEventBuffer, job_of_attempt
from gcs.diagnostics.why.explanation import job_line
from gcs.placement import shapes
from gcs.placement.node_resources import NodeResources
from gcs.placement.reasons import amount_of
from gcs.placement.shapes import Shape
from gcs.ports.store import Store
from gcs.protos.common_pb2 import NORMAL_TASK
from gcs.protos.tasks_pb2 import TaskEvents

_JOBS_NAMED = 3
_MAX_TASKS_READ = 5000


class ResourceHolders:
    def __init__(self, store: Store, actors: ActorTable, tasks: TaskEventBuffer) -> None:
        self._store = store
        self._actors = actors
        self._tasks = tasks

    def describe(self, wanted: Mapping[NodeResources, Collection[str]]) -> Sliced[list[str]]:
        """`wanted` has the names of resources, on each node. A line for each of the largest."""
        names_by_node = {node.id: names for node, names in wanted.items() if names}
        amounts: defaultdict[bytes, shapes.Amounts] = defaultdict(dict)
        kinds: defaultdict[bytes, Counter[str]] = defaultdict(Counter)
        for job_id, kind, node_id, shape in self._holdings(wanted):
            if part := [each for each in shape if each[0] in names_by_node.get(node_id, ())]:
                shapes.add(amounts[job_id], part)
                kinds[job_id][kind] += 1
            yield
        ranked = sorted(amounts, key=lambda job_id: -sum(amounts[job_id].values()))
        lines = []
        for job_id in ranked[:_JOBS_NAMED]:
            held = " and ".join(amount_of(n, a / shapes.UNIT) for n, a in amounts[job_id].items())
            parts = ", ".join(f"{count} {kind}(s)" for kind, count in kinds[job_id].items())
            lines.append(f"Job {job_line(self._store, job_id)} holds {held} there, in {parts}.")
        if len(ranked) > _JOBS_NAMED:
            lines.append(f"{len(ranked) - _JOBS_NAMED} more job(s) hold less.")
        return lines

    def describe_lack(self, shape: Shape, nodes: list[NodeResources]) -> Sliced[list[str]]:
        """For what would fit one of the nodes, if it were free."""
        return self.describe(
            {
                node: [name for name, amount in shape if node.available.get(name, 0) < amount]
                for node in nodes
                if shapes.fits(shape, node.total)
            }
        )

    def _holdings(
        self, nodes: Collection[NodeResources]
    ) -> Iterator[tuple[bytes, str, bytes, Shape]]:
        for node in nodes:
            for actor in list(self._actors.by_node.get(node.id, ())):
                yield ids.job_of(actor.id), "actor", node.id, actor.shape
            for (group_id, _), (shape, _) in list(node.bundles.items()):
                yield ids.job_of(group_id), "bundle", node.id, shape
        for key, held in list(islice(self._tasks.running.items(), _MAX_TASKS_READ)):
            task = TaskEvents.FromString(self._tasks.unpack(key, held))
            if task.task_info.type == NORMAL_TASK:
                shape = shapes.to_shape(task.task_info.required_resources)
                yield job_of_attempt(key), "task", task.state_updates.node_id, shape

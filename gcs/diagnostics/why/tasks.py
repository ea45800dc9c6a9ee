"""Why a task waits, or failed, by the events that its owner and its worker have reported."""

from collections.abc import Generator

from gcs.base import ids
from gcs.base.sliced import Sliced
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.tasks.archive import TaskArchive
from gcs.cluster.tasks.buffer import TaskEventBuffer, job_of_attempt
from gcs.diagnostics.owners import name_node
from gcs.diagnostics.why.explanation import Explanation, amounts, job_line, lack, without_group
from gcs.diagnostics.why.resource_holders import ResourceHolders
from gcs.placement import labels, shapes
from gcs.ports.store import Store
from gcs.protos import common_pb2 as common
from gcs.protos.tasks_pb2 import TaskEvents, TaskInfoEntry

_KEYS_PER_STEP = 5000
_MAX_FOUND = 6
_STATE_NAMES = {number: name for name, number in common.TaskStatus.items()}
_WAITS: dict[int, str] = {
    common.PENDING_ARGS_AVAIL: "It waits for its arguments: one of them does not exist yet.",
    common.SUBMITTED_TO_WORKER: "It was sent to its worker, which has not begun it.",
    common.PENDING_ACTOR_TASK_ARGS_FETCH: "Its actor is fetching its arguments.",
    common.PENDING_ACTOR_TASK_ORDERING_OR_CONCURRENCY: "It waits for its actor's earlier calls.",
    common.FINISHED: "It finished.",
}


class TaskExplainer:
    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        view: ResourceView,
        buffer: TaskEventBuffer,
        archive: TaskArchive,
        holders: ResourceHolders,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._view = view
        self._buffer = buffer
        self._archive = archive
        self._holders = holders
        self._attempts: dict[bytes, list[bytes]] = {}
        """The rows that `find` saw, by task. The buffer may let go of them at any step."""

    def find(self, digits: str, stored_keys: list[bytes]) -> Generator[None, None, list[bytes]]:
        """`stored_keys` are those of the archive that begin with the digits."""
        for key in stored_keys:
            self._attempts[key[: ids.TASK]] = self._archive.of_task(key[: ids.TASK])
        for stage in self._buffer.stages:
            keys = list(stage)
            for start in range(0, len(keys), _KEYS_PER_STEP):
                for key in keys[start : start + _KEYS_PER_STEP]:
                    task_id = key[: ids.TASK]
                    has_room = task_id in self._attempts or len(self._attempts) < _MAX_FOUND
                    if task_id.hex().startswith(digits) and key in stage and has_room:
                        row = self._buffer.unpack(key, stage[key])
                        self._attempts.setdefault(task_id, []).append(row)
                yield
        return [task_id for task_id, rows in self._attempts.items() if rows]

    def explain(self, task_id: bytes) -> Sliced[Explanation]:
        attempts = map(TaskEvents.FromString, self._attempts[task_id])
        task = max(attempts, key=lambda attempt: attempt.attempt_number)
        info, times = task.task_info, task.state_updates.state_ts_ns
        ended = [state for state in (common.FAILED, common.FINISHED) if state in times]
        state = ended[0] if ended else max(times, key=lambda each: times[each], default=common.NIL)
        if not ended and common.RUNNING in times:
            state = common.RUNNING
        facts = {
            "name": info.name,
            "job": job_line(self._store, job_of_attempt(task_id)),
            "asks for": amounts(without_group(info.required_resources)),
            "actor": "" if ids.is_nil(info.actor_id) else info.actor_id.hex(),
            "group": "" if ids.is_nil(info.placement_group_id) else info.placement_group_id.hex(),
            "attempt": str(task.attempt_number + 1) if task.attempt_number else "",
        }
        dates = sorted((ns // 1_000_000, _STATE_NAMES.get(each, "?")) for each, ns in times.items())
        why = yield from self._why(task, state)
        return Explanation(_STATE_NAMES.get(state, "UNKNOWN"), facts, why, dates)

    def _why(self, task: TaskEvents, state: int) -> Sliced[list[str]]:
        update = task.state_updates
        if state == common.FAILED:
            return [f"It failed: {update.error_info.error_message or 'no reason was reported.'}"]
        if state == common.RUNNING:
            where = name_node(self._nodes, update.node_id)
            return [f"It is running in process {update.worker_pid} on {where}."]
        if state == common.PENDING_NODE_ASSIGNMENT:
            return (yield from self._why_unassigned(task.task_info))
        return [_WAITS.get(state, "Its arguments are being fetched, or nothing is reported yet.")]

    def _why_unassigned(self, info: TaskInfoEntry) -> Sliced[list[str]]:
        if not ids.is_nil(info.actor_id):
            return [f"It waits for its actor: see `gcs why {info.actor_id.hex()}`."]
        if not ids.is_nil(group_id := info.placement_group_id):
            return [f"It waits for room in its placement group: see `gcs why {group_id.hex()}`."]
        selector = labels.parse_selector(info.label_selector)
        nodes = yield from self._view.schedulable()
        nodes = [each for each in nodes if labels.matches(selector, each.labels)]
        if not nodes:
            return ["No node that takes new work has the labels that it asks for."]
        shape, scope = shapes.to_shape(info.required_resources), "node it may run on"
        if missing := lack(shape, [each.total for each in nodes], scope, "in all"):
            return [f"{missing} It waits for a node that has enough to join."]
        free = [each.available for each in nodes if shapes.fits(shape, each.total)]
        if missing := lack(shape, free, scope, "free"):
            return [
                f"{missing} It waits for other work to end.",
                *(yield from self._holders.describe_lack(shape, nodes)),
            ]
        return ["There is room for it. It waits for a worker, or for its runtime env."]

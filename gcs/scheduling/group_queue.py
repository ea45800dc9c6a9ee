"""The placement groups that wait. Those that fit nowhere are shelved, and cost a pass nothing."""

from collections.abc import Callable

from gcs.memory.ledger import Usage
from gcs.protos.groups_pb2 import PlacementGroupStats as Stats
from gcs.scheduling.feasibility import FEASIBLE, Verdict, could_host, judge
from gcs.scheduling.holds import Hold
from gcs.scheduling.resource_view import ResourceView
from gcs.tables.groups.record import RESCHEDULING, Group
from gcs.tables.groups.table import GroupTable
from gcs.tables.ports import Environment
from gcs.tables.resumable import Steps

_WAIT_BYTES = 1700


class Wait:
    """A group's place in the queue."""

    __slots__ = (
        "avoid",
        "demand",
        "hold",
        "kind",
        "names",
        "resting",
        "tried_at",
        "tried_when",
        "verdict",
    )

    def __init__(self, group: Group, patience: float) -> None:
        demand = self.demand = group.demand()
        self.names = demand.resource_names()
        counts = tuple((need, len(indexes)) for need, indexes in demand.bundles)
        self.kind = (
            (demand.strategy, counts, demand.topology_label, demand.topology_value),
            group.id if demand.used_node_ids else None,
        )
        """Groups of one kind fit, or do not fit, alike."""
        self.hold = Hold(patience)
        self.tried_at = -1
        """The view's serial at its last try."""
        self.tried_when = 0.0
        self.verdict = FEASIBLE
        self.resting = False
        """A raylet refused it, and it is backing off."""
        self.avoid: set[bytes] = set()


class GroupQueue:
    def __init__(
        self, env: Environment, table: GroupTable, view: ResourceView, revived: Callable[[], object]
    ) -> None:
        self._env = env
        self._table = table
        self._view = view
        self._revived = revived
        self.waiting: dict[Group, Wait] = {}
        self.active: dict[Group, Wait] = {}
        """Those of `waiting` that are not shelved."""
        self._shelved: dict[Group, Wait] = {}
        self._reviewed_at = -1
        self._is_reviewing = False
        env.ledger.open(
            "waiting_groups", lambda: Usage(len(self.waiting), len(self.waiting) * _WAIT_BYTES)
        )
        env.ledger.keep_compact(self.waiting, self.active, self._shelved)

    def add(self, group: Group) -> None:
        self.waiting[group] = self.active[group] = Wait(group, self._env.settings.group_hold)

    def remove(self, group: Group) -> Wait | None:
        self.active.pop(group, None)
        self._shelved.pop(group, None)
        return self.waiting.pop(group, None)

    def note_waiting(self, group: Group, wait: Wait) -> None:
        """It was tried, and did not fit."""
        if wait.verdict.is_infeasible_to_ray:
            state = Stats.INFEASIBLE
        elif group.state == RESCHEDULING:
            state = Stats.FAILED_TO_COMMIT_RESOURCES
        else:
            state = Stats.NO_RESOURCES
        self._table.note_scheduling_state(group, state)
        if not wait.verdict.is_feasible and not group.nominated and group in self.active:
            self._shelved[group] = self.active.pop(group)
            self._reviewed_at = min(self._reviewed_at, wait.tried_at)

    def review(self) -> None:
        """Take those off the shelf that may fit now. A short shelf is done before this returns."""
        if not self._is_reviewing:
            self._is_reviewing = True
            self._env.resumable.run(self._review())

    def _review(self) -> Steps:
        view = self._view
        while self._shelved and self._reviewed_at < view.layout_serial:
            nodes, verdicts = view.staying(), dict[object, Verdict]()
            changed = [each for each in nodes if each.changed_at > self._reviewed_at]
            self._reviewed_at = serial = view.serial
            for group, wait in list(self._shelved.items()):
                need = wait.verdict.unhostable
                if self._shelved.get(group) is wait and (
                    need is None or any(could_host(node, need) for node in changed)
                ):
                    if wait.kind not in verdicts:
                        verdicts[wait.kind] = judge(group, wait.demand, nodes)
                    self._apply(group, wait, verdicts[wait.kind], serial)
                yield
        self._is_reviewing = False

    def _apply(self, group: Group, wait: Wait, verdict: Verdict, serial: int) -> None:
        wait.verdict = verdict
        if verdict.is_feasible:
            self.active[group], wait.tried_at = self._shelved.pop(group), -1
            self._revived()
        else:
            wait.tried_at = serial
            self.note_waiting(group, wait)

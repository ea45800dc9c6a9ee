"""The placement groups that wait. Infeasible ones are kept apart, and cost a pass nothing."""

from collections.abc import Callable

from gcs.base.ledger import Usage
from gcs.cluster.groups.record import RESCHEDULING, Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.groups.warnings import InfeasibleWarnings
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement.attempt import Refusals
from gcs.placement.feasibility import FEASIBLE, Feasibility, check_feasibility, could_host
from gcs.placement.holds import Hold
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos.groups_pb2 import PlacementGroupStats as Stats

_WAIT_BYTES = 1600
_REFUSAL_BYTES = 300
_REFUSED_NEED_BYTES = 50
_REFUSALS_KEPT = 16


class QueueEntry:
    """A group's place in the queue."""

    __slots__ = (
        "_demand_bytes",
        "demand",
        "feasibility",
        "hold",
        "is_backing_off",
        "is_read",
        "kind",
        "names",
        "refusals",
        "tried_at",
        "tried_when",
    )

    def __init__(self, group: Group, hold_timeout: float) -> None:
        self._demand_bytes = group.demand_bytes
        self.is_read = False
        """Until it is, `demand`, `names` and `kind` are missing."""
        self.hold = Hold(hold_timeout)
        self.tried_at = -1
        """The view's serial at its last try."""
        self.tried_when = 0.0
        self.feasibility = FEASIBLE
        self.is_backing_off = False
        """A raylet refused it, and it is backing off."""
        self.refusals: Refusals = {}
        """By node id, the latest last. An empty one stands for any bundles at all."""

    def read(self, group: Group) -> Steps:
        """It is replaced if the group loses a bundle, so this need be done only once."""
        if not self.is_read:
            demand = self.demand = yield from group.demand()
            self.names = demand.resource_names()
            counts = tuple((need, len(indexes)) for need, indexes in demand.bundles)
            self.kind = (
                (demand.strategy, counts, demand.topology_label, demand.topology_value),
                group.id if demand.used_node_ids else None,
            )
            """Groups of one kind fit, or do not fit, alike."""
            self.is_read = True

    def carry_on_from(self, earlier: "QueueEntry", group: Group) -> None:
        """After a placement that failed. If that changed nothing, the group keeps its hold."""
        unplaced = sum(len(indexes) for _, indexes in earlier.demand.bundles)
        hosts = frozenset(filter(None, group.node_ids))
        if (unplaced, earlier.demand.used_node_ids) == (group.node_ids.count(b""), hosts):
            self.demand, self.names, self.kind = earlier.demand, earlier.names, earlier.kind
            self.hold, self.is_read = earlier.hold, True

    @property
    def memory_bytes(self) -> int:
        size = _WAIT_BYTES + self._demand_bytes
        for refusals in self.refusals.values():
            size += sum(_REFUSAL_BYTES + _REFUSED_NEED_BYTES * len(each) for each in refusals)
        return size


class GroupQueue:
    def __init__(
        self,
        env: Environment,
        table: GroupTable,
        view: ResourceView,
        became_feasible: Callable[[], object],
        warn_driver: Callable[[str, str, bytes], object],
    ) -> None:
        self._env = env
        self._table = table
        self._view = view
        self._became_feasible = became_feasible
        self.waiting: dict[Group, QueueEntry] = {}
        self.active: dict[Group, QueueEntry] = {}
        """Those of `waiting` that a pass looks at."""
        self._infeasible: dict[Group, QueueEntry] = {}
        self._warnings = InfeasibleWarnings(env, table, view, self._infeasible, warn_driver)
        self._rechecked_at = -1
        self._is_rechecking = False
        self._bytes = 0
        env.ledger.open("waiting_groups", lambda: Usage(len(self.waiting), self._bytes))
        env.ledger.keep_compact(self.waiting, self.active, self._infeasible)

    def add(self, group: Group) -> None:
        self.waiting[group] = self.active[group] = QueueEntry(group, self._env.settings.group_hold)
        self._bytes += self.waiting[group].memory_bytes

    def remove(self, group: Group) -> QueueEntry | None:
        self.active.pop(group, None)
        self._infeasible.pop(group, None)
        if wait := self.waiting.pop(group, None):
            self._bytes -= wait.memory_bytes
        return wait

    def set_refusals(self, wait: QueueEntry, refusals: Refusals) -> None:
        self._bytes -= wait.memory_bytes
        wait.refusals = {node_id: each[-_REFUSALS_KEPT:] for node_id, each in refusals.items()}
        self._bytes += wait.memory_bytes

    def note_waiting(self, group: Group, wait: QueueEntry) -> None:
        """It was tried, and did not fit."""
        if wait.feasibility.is_infeasible_to_ray:
            state = Stats.INFEASIBLE
        elif group.state == RESCHEDULING:
            state = Stats.FAILED_TO_COMMIT_RESOURCES
        else:
            state = Stats.NO_RESOURCES
        self._table.note_scheduling_state(group, state)
        if not wait.feasibility.is_feasible and not group.nominated and group in self.active:
            self._infeasible[group] = self.active.pop(group)
            self._rechecked_at = min(self._rechecked_at, wait.tried_at)
            self._warnings.warn_soon(group)

    def recheck_infeasible(self) -> None:
        """Make active the infeasible ones that may fit now. A few are done before this returns."""
        if not self._is_rechecking:
            self._is_rechecking = True
            self._env.resumable.run(self._recheck())

    def _recheck(self) -> Steps:
        view = self._view
        while self._infeasible and self._rechecked_at < view.layout_serial:
            nodes, by_kind = view.not_draining(), dict[object, Feasibility]()
            changed = [each for each in nodes if each.changed_at > self._rechecked_at]
            self._rechecked_at = serial = view.serial
            for group, wait in list(self._infeasible.items()):
                need = wait.feasibility.unhostable
                if self._infeasible.get(group) is wait and (
                    need is None or any(could_host(node, need) for node in changed)
                ):
                    if wait.kind not in by_kind:
                        by_kind[wait.kind] = yield from check_feasibility(group, wait.demand, nodes)
                    if self._infeasible.get(group) is wait:
                        self._apply(group, wait, by_kind[wait.kind], serial)
                yield
        self._is_rechecking = False

    def _apply(self, group: Group, wait: QueueEntry, feasibility: Feasibility, serial: int) -> None:
        wait.feasibility = feasibility
        if feasibility.is_feasible:
            self.active[group], wait.tried_at = self._infeasible.pop(group), -1
            self._became_feasible()
        else:
            wait.tried_at = serial
            self.note_waiting(group, wait)

"""What we keep in memory of a placement group that is not removed, and the moves it may make."""

import math
from collections.abc import Iterator
from itertools import groupby

from gcs.base import ids
from gcs.base.errors import BadRequestError, IllegalMoveError
from gcs.base.sliced import run_to_end
from gcs.cluster.groups import bundles
from gcs.placement import shapes
from gcs.placement.attempt import Demand
from gcs.placement.shapes import Need
from gcs.ports.replies import Reply
from gcs.protos import common_pb2
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.own_pb2 import PreemptionState

State = PlacementGroupTableData.PlacementGroupState
PENDING = PlacementGroupTableData.PENDING
PREPARED = PlacementGroupTableData.PREPARED
CREATED = PlacementGroupTableData.CREATED
RESCHEDULING = PlacementGroupTableData.RESCHEDULING
REMOVED = PlacementGroupTableData.REMOVED

MOVES: dict[State, frozenset[State]] = {
    PENDING: frozenset({PREPARED, REMOVED}),
    PREPARED: frozenset({CREATED, RESCHEDULING, REMOVED}),
    CREATED: frozenset({RESCHEDULING, REMOVED}),
    RESCHEDULING: frozenset({PREPARED, RESCHEDULING, REMOVED}),
    REMOVED: frozenset(),
}
STATE_NAMES = {number: name for name, number in State.items()}
_STRATEGIES = frozenset(common_pb2.PlacementStrategy.values())

IndexesByNode = dict[bytes, list[int]]


class Group:
    __slots__ = (
        "_templates",
        "arrival",
        "attempts",
        "creator_actor_dead",
        "creator_actor_id",
        "creator_job_dead",
        "creator_job_id",
        "detached",
        "evictions",
        "has_warned",
        "holds_quota",
        "id",
        "is_being_evicted",
        "name",
        "needs",
        "node_ids",
        "nominated",
        "preferred_node_id",
        "priority",
        "scheduling_state",
        "shape",
        "state",
        "strategy",
        "topology_label",
        "topology_value",
        "waiters",
    )

    def __init__(
        self,
        row: PlacementGroupTableData,
        preemption_state: PreemptionState,
        needs: bundles.Needs | None = None,
    ) -> None:
        """`needs` are the row's, if they have been read already."""
        _validate(row)
        self.id = row.placement_group_id
        self.name = (row.ray_namespace, row.name) if row.name else None
        self.state = row.state
        self.strategy = row.strategy
        self.detached = row.is_detached
        self.creator_job_id, self.creator_job_dead = row.creator_job_id, row.creator_job_dead
        self.creator_actor_id, self.creator_actor_dead = (
            row.creator_actor_id,
            row.creator_actor_dead,
        )
        self.preferred_node_id = row.soft_target_node_id
        self.topology_label = next(iter(row.topology_strategy), "")
        self.topology_value = row.topology_assignments.get(self.topology_label)
        self.arrival = row.stats.creation_request_received_ns
        self.priority = (
            preemption_state.priority if math.isfinite(preemption_state.priority) else 0.0
        )
        self.evictions = preemption_state.evictions
        self.has_warned = preemption_state.has_warned
        self.is_being_evicted = False
        nominated = preemption_state.nominated_node_ids[: len(row.bundles)]
        self.nominated = {index: node_id for index, node_id in enumerate(nominated) if node_id}
        self.attempts = row.stats.scheduling_attempt
        self.scheduling_state = row.stats.scheduling_state
        self.waiters: tuple[Reply, ...] = ()
        self.node_ids = [each.node_id for each in row.bundles]
        if any(self.node_ids):
            self.node_ids = [b"" if ids.is_nil(each) else each for each in self.node_ids]
        self.needs, self._templates = needs or run_to_end(bundles.read_needs(row.bundles))
        in_all: shapes.Amounts = {}
        for need, alike in groupby(self.needs):
            shapes.add(in_all, need.shape, len(list(alike)))
        self.shape = shapes.shared(tuple(sorted(in_all.items())))
        self.holds_quota = False

    @property
    def title(self) -> str:
        return f"{self.name[1][:100]!r} ({self.id.hex()})" if self.name else self.id.hex()

    @property
    def is_whole(self) -> bool:
        return all(self.node_ids)

    @property
    def takes_actors(self) -> bool:
        return any(self.node_ids) and not self.is_being_evicted

    @property
    def has_outlived_creator(self) -> bool:
        return not self.detached and self.creator_job_dead and self.creator_actor_dead

    @property
    def memory_bytes(self) -> int:
        templates = sum(500 + 4 * len(each) for each in self._templates.values())
        return 1200 + 16 * len(self.needs) + templates + sum(map(len, self.name or ()))

    def rank(self) -> tuple[float, bool, bool, int]:
        """Lower goes first. A group that was running is mended before a new one starts."""
        return -self.priority, not self.nominated, self.state != RESCHEDULING, self.arrival

    def preemption_state(self) -> PreemptionState:
        indexes = range(len(self.needs) if self.nominated else 0)
        return PreemptionState(
            priority=self.priority,
            evictions=self.evictions,
            has_warned=self.has_warned,
            nominated_node_ids=[self.nominated.get(index, b"") for index in indexes],
        )

    def check_move(self, target: State) -> None:
        if target not in MOVES[self.state]:
            move = f"from {STATE_NAMES[self.state]} to {STATE_NAMES[target]}"
            raise IllegalMoveError(f"Placement group {self.id.hex()} cannot go {move}.")

    def placed(self) -> IndexesByNode:
        by_node: IndexesByNode = {}
        for index, node_id in enumerate(self.node_ids):
            if node_id:
                by_node.setdefault(node_id, []).append(index)
        return by_node

    def vacate(self, node_id: bytes) -> list[int]:
        """Take the bundles off a node, and return their indexes."""
        indexes = [index for index, each in enumerate(self.node_ids) if each == node_id]
        for index in indexes:
            self.node_ids[index] = b""
        if not any(self.node_ids):
            self.topology_value = None
        return indexes

    def vacate_all(self) -> None:
        self.node_ids = [b""] * len(self.node_ids)
        self.topology_value = None

    def demand(self) -> Demand:
        by_need: dict[Need, list[int]] = {}
        unplaced = [index for index, node_id in enumerate(self.node_ids) if not node_id]
        for need, alike in groupby(unplaced, key=self.needs.__getitem__):
            by_need.setdefault(need, []).extend(alike)
        return Demand(
            self.strategy,
            tuple((need, tuple(by_need[need])) for need in sorted(by_need, key=shapes.scarcity)),
            frozenset(filter(None, self.node_ids)),
            self.preferred_node_id,
            self.topology_label,
            self.topology_value,
        )

    def bundle_specs(self, indexes: list[int], node_id: bytes = b"") -> Iterator[bytes]:
        for index in indexes:
            template = self._templates[self.needs[index]]
            yield bundles.spec(template, self.id, index, node_id or self.node_ids[index])


def _validate(row: PlacementGroupTableData) -> None:
    ids.require(row.placement_group_id, ids.GROUP, "placement_group_id")
    ids.allow_empty(row.creator_job_id, ids.JOB, "creator_job_id")
    ids.allow_empty(row.creator_actor_id, ids.ACTOR, "creator_actor_id")
    if row.strategy not in _STRATEGIES or row.state not in MOVES:
        raise BadRequestError("the placement group has an unknown strategy or state")
    if row.topology_strategy and list(row.topology_strategy.values()) != [common_pb2.STRICT_PACK]:
        raise BadRequestError("topology_strategy may map one label, to STRICT_PACK")
    if not row.bundles:
        raise BadRequestError("a placement group needs a bundle")

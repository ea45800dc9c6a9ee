"""What we keep in memory of a placement group that is not removed, and the moves it may make."""

import math
from collections.abc import Collection, Iterable, Iterator

from gcs.base import ids
from gcs.base.errors import BadRequestError, IllegalMoveError
from gcs.base.sliced import Sliced, run_to_end
from gcs.cluster.groups import bundles
from gcs.placement.demand import Demand, sort_into_kinds, summarize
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
        contents: bundles.Contents | None = None,
    ) -> None:
        """`contents` are the row's, if they have been read already."""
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
        contents = contents or run_to_end(bundles.read(row.bundles))
        self.needs, self.node_ids, self._templates, self.shape = contents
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
        templates = 500 * len(self._templates) + 4 * sum(map(len, self._templates.values()))
        return 1200 + 16 * len(self.needs) + templates + sum(map(len, self.name or ()))

    @property
    def demand_bytes(self) -> int:
        return 200 * len(self._templates) + 8 * len(self.needs)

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
        return self.vacate_each((node_id,)).get(node_id, [])

    def vacate_each(self, node_ids: Collection[bytes]) -> IndexesByNode:
        vacated: IndexesByNode = {}
        for index, node_id in enumerate(self.node_ids if node_ids else ()):
            if node_id in node_ids:
                vacated.setdefault(node_id, []).append(index)
                self.node_ids[index] = b""
        if not any(self.node_ids):
            self.topology_value = None
        return vacated

    def vacate_all(self) -> None:
        self.node_ids = [b""] * len(self.node_ids)
        self.topology_value = None

    def demand(self) -> Sliced[Demand]:
        """As it is when this begins."""
        unplaced = [index for index, node_id in enumerate(self.node_ids) if not node_id]
        used_node_ids, topology_value = frozenset(filter(None, self.node_ids)), self.topology_value
        kinds = yield from sort_into_kinds(self.needs, unplaced)
        return Demand(
            self.strategy,
            kinds,
            (yield from summarize(kinds)),
            used_node_ids,
            self.preferred_node_id,
            self.topology_label,
            topology_value,
        )

    def bundle_specs(self, indexes: Iterable[int], node_id: bytes = b"") -> Iterator[bytes]:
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

"""What we keep in memory of an actor that is not yet destroyed, and the moves it may make."""

import sys

from gcs.base import ids
from gcs.base.errors import IllegalMoveError
from gcs.cluster.actors.lease_queue import LeaseLine
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import Request
from gcs.cluster.workers.record import Worker
from gcs.placement import shapes
from gcs.ports.replies import Reply
from gcs.ports.work_queue import Work
from gcs.protos.actors_pb2 import ActorTableData
from gcs.protos.common_pb2 import ActorDiedErrorContext

State = ActorTableData.ActorState
UNREADY = ActorTableData.DEPENDENCIES_UNREADY
PENDING = ActorTableData.PENDING_CREATION
ALIVE = ActorTableData.ALIVE
RESTARTING = ActorTableData.RESTARTING
DEAD = ActorTableData.DEAD

MOVES: dict[State, frozenset[State]] = {
    UNREADY: frozenset({PENDING, DEAD}),
    PENDING: frozenset({ALIVE, RESTARTING, DEAD}),
    ALIVE: frozenset({RESTARTING, DEAD}),
    RESTARTING: frozenset({ALIVE, RESTARTING, DEAD}),
    # Lineage brings an actor back, and a dead one is destroyed when its last handle goes.
    DEAD: frozenset({RESTARTING, DEAD}),
}
STATE_NAMES = {number: name for name, number in State.items()}


class Actor:
    """The rest of its record, and its spec, stay in the store."""

    __slots__ = (
        "class_name",
        "destination_id",
        "detached",
        "group_id",
        "holds_quota",
        "id",
        "launch",
        "lineage_restarts",
        "max_restarts",
        "name",
        "node_id",
        "out_of_scope",
        "owner",
        "owner_poll",
        "pending_since",
        "preempted",
        "preemptions",
        "restarts",
        "shape",
        "spec_bytes",
        "state",
        "uris",
        "waiters",
        "worker_id",
    )

    def __init__(self, row: ActorTableData, owner: Worker) -> None:
        self.state = row.state
        if self.state not in MOVES:
            raise ValueError(f"an actor has no state {self.state}")
        self.id = ids.require(row.actor_id, ids.ACTOR, "actor_id")
        self.owner = owner
        self.name = (row.ray_namespace, row.name) if row.name else None
        self.class_name = sys.intern(row.class_name[:200])
        self.detached = row.is_detached
        self.group_id = b"" if ids.is_nil(group_id := row.placement_group_id) else group_id
        self.shape = () if self.group_id else shapes.shared(shapes.to_shape(row.required_resources))
        """What it holds by itself. In a group, the group holds all."""
        self.holds_quota = False
        self.spec_bytes = 0
        self.max_restarts = row.max_restarts
        self.restarts = row.num_restarts
        self.preemptions = row.num_restarts_due_to_node_preemption
        self.lineage_restarts = row.num_restarts_due_to_lineage_reconstruction
        self.preempted = row.preempted
        """Its present process is being taken away, so the restart after that one is free."""
        self.out_of_scope = self.state == DEAD and went_out_of_scope(row)
        self.node_id = self.worker_id = b""
        self.pending_since: float | None = None
        self.destination_id = b""
        """The node to ask first at its next start."""
        self.uris: tuple[str, ...] = ()
        self.waiters: tuple[Reply, ...] = ()
        self.launch: Launch | None = None
        self.owner_poll: Request | None = None

    @property
    def may_restart(self) -> bool:
        """Clients apply the same rule to what we publish, so it is protocol."""
        if self.max_restarts == -1 or (self.preempted and self.max_restarts > 0):
            return True
        return self.restarts - self.preemptions < self.max_restarts

    @property
    def needs_worker(self) -> bool:
        return self.state in (PENDING, RESTARTING) and not self.worker_id

    @property
    def depends_on_owner(self) -> bool:
        # Only its creator can resolve a detached actor's arguments.
        return not self.detached or self.state == UNREADY

    def check_move(self, target: State) -> None:
        if target not in MOVES[self.state]:
            move = f"from {STATE_NAMES[self.state]} to {STATE_NAMES[target]}"
            raise IllegalMoveError(f"Actor {self.id.hex()} cannot go {move}.")


class Launch:
    """One try at starting an actor. It is current for as long as `actor.launch` is this."""

    __slots__ = ("actor", "lease_id", "line", "node", "push", "started_ms", "work")

    def __init__(self, actor: Actor, work: Work, started_ms: int) -> None:
        self.actor = actor
        self.work = work
        self.started_ms = started_ms
        self.node: Node | None = None
        self.lease_id = b""
        """Of the request that `node` has yet to answer."""
        self.line: LeaseLine[Launch] | None = None
        """Where it waits for its first request, or counts while that is open."""
        self.push: Request | None = None


def went_out_of_scope(row: ActorTableData) -> bool:
    return row.death_cause.actor_died_error_context.reason == ActorDiedErrorContext.OUT_OF_SCOPE

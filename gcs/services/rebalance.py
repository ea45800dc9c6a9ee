"""The admin methods behind `gcs rebalance`. The command holds the plan, and we check each move."""

from dataclasses import dataclass

from gcs.base import ids
from gcs.base.errors import BadRequestError
from gcs.base.json_types import Json
from gcs.base.sliced import Sliced
from gcs.cluster.actors.actors import Actors
from gcs.cluster.actors.movable import MoveRules
from gcs.cluster.actors.rebalance import Move, Planner
from gcs.cluster.actors.record import STATE_NAMES
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.diagnostics.scans import Scan
from gcs.placement import shapes
from gcs.placement.node_resources import NodeResources
from gcs.ports.replies import Reply
from gcs.ports.resumable import ResumableWork
from gcs.services.admin_methods import admin_routes, encode, json_method
from gcs.transport.methods import Access, Routes

_MAX_MOVES = 1000
_LOSSES = (
    "A move is a restart. The actor runs its constructor again, and loses its state in memory and "
    "the objects that it owns. Calls in flight fail, unless max_task_retries covers them. "
    "It uses up none of max_restarts."
)


@dataclass(frozen=True, slots=True)
class PlanArguments:
    strategy: str
    max_moves: int = 100
    tolerance: float = 0.1
    below: float = 0.5


@dataclass(frozen=True, slots=True)
class MoveArguments:
    actor_id: str
    source: str
    target: str


@dataclass(frozen=True, slots=True)
class ActorArguments:
    actor_id: str


class RebalanceService:
    def __init__(
        self,
        rules: MoveRules,
        actors: Actors,
        table: ActorTable,
        view: ResourceView,
        scheduler: GroupScheduler,
        resumable: ResumableWork,
    ) -> None:
        self._resumable = resumable
        self._rules = rules
        self._actors = actors
        self._table = table
        self._view = view
        self._scheduler = scheduler

    def routes(self) -> Routes:
        return admin_routes(
            PlanRebalance=json_method(self.plan, PlanArguments),
            MoveActor=json_method(self._start_move, MoveArguments, access=Access.WRITES),
            LocateActor=json_method(self.locate, ActorArguments),
        )

    def plan(self, arguments: PlanArguments, call: Reply) -> Scan:
        if arguments.strategy not in ("spread", "compact"):
            raise BadRequestError("The strategy must be spread or compact.")
        if not 1 <= arguments.max_moves <= _MAX_MOVES:
            raise BadRequestError(f"A plan may have from 1 to {_MAX_MOVES} moves.")
        if not (0 <= arguments.tolerance <= 1 and 0 <= arguments.below <= 1):
            raise BadRequestError("A load is a share from 0 to 1.")
        room = yield from self._scheduler.unclaimed_room()
        planner = Planner(self._rules, self._table.by_node, room, arguments.max_moves)
        if arguments.strategy == "spread":
            yield from planner.spread(arguments.tolerance)
        else:
            yield from planner.compact(arguments.below)
        touched = {node: None for move in planner.moves for node in (move.source, move.target)}
        return {
            "strategy": arguments.strategy,
            "moves": [_describe_move(move) for move in planner.moves],
            "nodes": [_describe_node(planner, node) for node in touched],
            "obstacles": dict(planner.obstacles.most_common()),
            "cut_short": planner.is_cut_short,
            "loses": _LOSSES,
        }

    def _start_move(self, arguments: MoveArguments, call: Reply) -> None:
        actor_id = _parse_id(arguments.actor_id, ids.ACTOR)
        source_id = _parse_id(arguments.source, ids.NODE)
        target_id = _parse_id(arguments.target, ids.NODE)

        def move_and_answer() -> Sliced[None]:
            call.send(encode((yield from self.move(actor_id, source_id, target_id))))

        steps = move_and_answer()
        call.park(steps.close)
        self._resumable.run(steps)

    def move(self, actor_id: bytes, source_id: bytes, target_id: bytes) -> Sliced[Json]:
        """`refusal` says why the move no longer holds, or is null if it has begun."""
        room = yield from self._scheduler.unclaimed_room()
        actor, target = self._table.by_id.get(actor_id), self._view.by_node.get(target_id)
        if actor is None or actor.node_id != source_id:
            return {"refusal": "it no longer runs on that node"}
        if isinstance(movable := self._rules.examine(actor), str):
            return {"refusal": movable}
        if target is None or target not in room.nodes or target.id == source_id:
            return {"refusal": "its target is gone, drains or is where it runs"}
        if not movable.suits(target, room.free(target)):
            return {"refusal": "its target no longer has room for it"}
        self._actors.move(actor, target.id)
        return {"refusal": None, "restarts": actor.restarts}

    def locate(self, arguments: ActorArguments, call: Reply) -> Json:
        actor = self._table.by_id.get(_parse_id(arguments.actor_id, ids.ACTOR))
        if actor is None:
            return {"state": "DEAD", "node_id": "", "restarts": 0}
        state = STATE_NAMES[actor.state]
        return {"state": state, "node_id": actor.node_id.hex(), "restarts": actor.restarts}


def _parse_id(text: str, size: int) -> bytes:
    try:
        return ids.require(bytes.fromhex(text), size, "An id")
    except ValueError:
        raise BadRequestError(f"{text[:80]!r} is not an id in hex.") from None


def _describe_move(move: Move) -> Json:
    actor = move.actor
    return {
        "actor_id": actor.id.hex(),
        "class_name": actor.class_name,
        "name": actor.name[1][:200] if actor.name else "",
        "resources": {name: amount / shapes.UNIT for name, amount in move.shape},
        "source": move.source.id.hex(),
        "target": move.target.id.hex(),
    }


def _describe_node(planner: Planner, node: NodeResources) -> Json:
    return {
        "node_id": node.id.hex(),
        "address": node.node.ip,
        "load_before": round(planner.load(node, planned=False), 4),
        "load_after": round(planner.load(node), 4),
    }

"""Has raylets end the workers of actors: gracefully at first if asked, and then by force."""

from gcs.base import ids
from gcs.base.ledger import Usage
from gcs.cluster.actors.record import Actor
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import ask_raylet
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind
from gcs.ports.store import Table
from gcs.protos import peers_pb2 as pb
from gcs.protos.common_pb2 import ActorDeathCause

_PENDING_KILL_BYTES = 1500


class Kills:
    def __init__(self, env: Environment, nodes: Nodes) -> None:
        self._env = env
        self._nodes = nodes
        self._forced_kills: dict[bytes, Cancellable] = {}
        """By worker id, the timers of those that are given time to exit."""
        env.ledger.open("actor_exits", self._usage)

    def kill(self, actor: Actor, cause: ActorDeathCause, *, force: bool) -> None:
        node_id, worker_id = actor.node_id, actor.worker_id
        if not worker_id:
            return
        request = pb.KillLocalActorRequest(
            intended_actor_id=actor.id, worker_id=worker_id, force_kill=force, death_cause=cause
        )
        self._send_kill(node_id, request)
        self.worker_ended(worker_id)
        timeout_ms = self._env.ray.actor_graceful_shutdown_timeout_ms
        if not force and timeout_ms >= 0:
            graceful = request.SerializeToString()
            self._forced_kills[worker_id] = self._env.clock.call_later(
                timeout_ms / 1000, lambda: self._kill_by_force(node_id, graceful)
            )

    def worker_ended(self, worker_id: bytes) -> None:
        if timer := self._forced_kills.pop(worker_id, None):
            timer.cancel()

    def return_worker(self, node: Node, worker_id: bytes) -> None:
        # The worker hosts no actor yet, and refuses a kill that names one.
        request = pb.KillLocalActorRequest(
            intended_actor_id=ids.nil(ids.ACTOR), worker_id=worker_id, force_kill=True
        )
        self._send_kill(node.id, request)

    def _kill_by_force(self, node_id: bytes, graceful_request: bytes) -> None:
        request = pb.KillLocalActorRequest.FromString(graceful_request)
        request.force_kill = True
        del self._forced_kills[request.worker_id]
        self._send_kill(node_id, request)

    def _send_kill(self, node_id: bytes, request: pb.KillLocalActorRequest) -> None:
        """Stored until it is answered. After our restart a raylet releases only the workers that
        we do not list, and of those only the ones whose constructor has returned."""
        if node := self._nodes.alive.get(node_id):
            store, worker_id = self._env.store, request.worker_id
            store.put(Table.LEASES, worker_id, node_id)
            ask_raylet(
                self._env,
                node,
                "KillLocalActor",
                request,
                lambda reply: store.delete(Table.LEASES, worker_id),
                CallKind.FORCED_KILL if request.force_kill else CallKind.GRACEFUL_KILL,
            )

    def _usage(self) -> Usage:
        return Usage(len(self._forced_kills), len(self._forced_kills) * _PENDING_KILL_BYTES)

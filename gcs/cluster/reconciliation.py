"""After our restart, brings each raylet into line with what the store says."""

from collections.abc import Callable

from gcs.base import ids
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import Countdown, ask_raylet
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.nodes.shutdown import shut_down, shutdown_key
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.store import Table
from gcs.ports.work_queue import Work, WorkQueue
from gcs.protos import peers_pb2 as pb
from gcs.protos.groups_pb2 import Bundle


class _PendingNode:
    """A node joins the queue when it connects or, so that its rows are cleared, when it dies."""

    def __init__(self, queue: WorkQueue, node: Node) -> None:
        self._queue = queue
        self._node = node

    def take(self) -> None:
        self._node.scope.discard(self)
        self._queue.add(self._node.id)

    owner_ended = take


class Reconciler:
    """A raylet destroys whatever we do not list, so it gets no new work until it has answered."""

    def __init__(
        self, env: Environment, nodes: Nodes, view: ResourceView, actors: ActorTable
    ) -> None:
        self._env = env
        self._nodes = nodes
        self._view = view
        self._actors = actors
        self._leases: dict[bytes, list[bytes]] = {}
        """By node, what was open: lease requests, workers being killed, and its own shutdown."""
        self._done: dict[bytes, Callable[[Node], object]] = {}
        self.queue = WorkQueue(env, "nodes", lambda: env.settings.node_concurrency, self._reconcile)

    def resume(self) -> None:
        for lease_id, node_id in self._env.store.live(Table.LEASES):
            if node_id in self._nodes.alive:
                self._leases.setdefault(node_id, []).append(lease_id)
            else:
                self._env.store.delete(Table.LEASES, lease_id)

    def reconcile(self, node: Node, done: Callable[[Node], object]) -> None:
        """Once it has connected, or died. `done` is only called for a live node."""
        self._done[node.id] = done
        node.scope.add(turn := _PendingNode(self.queue, node))
        node.when_connected(turn.take)

    def _reconcile(self, work: Work) -> None:
        leases, done = self._leases.pop(work.key, []), self._done.pop(work.key)

        def released() -> None:
            for lease_id in leases:
                self._env.store.delete(Table.LEASES, lease_id)
            work.finish()
            if node := self._nodes.alive.get(work.key):
                done(node)

        def cancelled() -> None:
            if node := self._nodes.alive.get(work.key):
                countdown = Countdown(2 + len(leases), released)
                self._release_unused(node, countdown)
                for lease_or_worker_id in leases:
                    self._end_worker(node, lease_or_worker_id, countdown)
            else:
                released()

        if (node := self._nodes.alive.get(work.key)) is None:
            released()
            return
        ask_raylet(self._env, node, "NotifyGCSRestart", None)
        requested = [each for each in leases if len(each) == ids.LEASE]
        countdown = Countdown(len(requested), cancelled)
        for lease_id in requested:
            request = pb.CancelWorkerLeaseRequest(lease_id=lease_id)
            ask_raylet(
                self._env, node, "CancelWorkerLease", request, countdown.tick, CallKind.CLEANUP
            )

    def _end_worker(self, node: Node, lease_or_worker_id: bytes, countdown: Countdown) -> None:
        """A raylet keeps a worker that has run no constructor, even if we do not list it."""
        if len(lease_or_worker_id) == ids.LEASE:  # It may have been granted while we were down.
            lease = pb.ReturnWorkerLeaseRequest(
                lease_id=lease_or_worker_id,
                disconnect_worker=True,
                disconnect_worker_error_detail="The control store restarted and leases another.",
            )
            ask_raylet(
                self._env, node, "ReturnWorkerLease", lease, countdown.tick, CallKind.CLEANUP
            )
        elif len(lease_or_worker_id) == ids.WORKER:
            actor = self._actors.by_worker.get(lease_or_worker_id)
            kill = pb.KillLocalActorRequest(
                intended_actor_id=actor.id if actor else ids.nil(ids.ACTOR),
                worker_id=lease_or_worker_id,
                force_kill=True,
            )
            ask_raylet(
                self._env, node, "KillLocalActor", kill, countdown.tick, CallKind.FORCED_KILL
            )
        elif lease_or_worker_id == shutdown_key(node):
            shut_down(self._env, node, countdown.tick)
        else:
            countdown.tick()

    def _release_unused(self, node: Node, countdown: Countdown) -> None:
        def answered(reply: PeerReply) -> None:
            countdown.tick()

        in_use = [actor.worker_id for actor in self._actors.by_node.get(node.id, ())]
        request = pb.ReleaseUnusedActorWorkersRequest(worker_ids_in_use=in_use)
        ask_raylet(self._env, node, "ReleaseUnusedActorWorkers", request, answered)
        bundles = pb.ReleaseUnusedBundlesRequest(
            bundles_in_use=[
                Bundle(bundle_id={"placement_group_id": group_id, "bundle_index": index})
                for group_id, index in self._view.by_node[node.id].bundles
            ]
        )
        ask_raylet(self._env, node, "ReleaseUnusedBundles", bundles, answered)

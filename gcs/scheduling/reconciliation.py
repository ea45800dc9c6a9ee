"""After our restart, brings each raylet into line with what the store says."""

from gcs import ids
from gcs.protos import peers_pb2 as pb
from gcs.protos.groups_pb2 import Bundle
from gcs.scheduling.requests import Countdown, ask_raylet
from gcs.scheduling.resource_view import ResourceView
from gcs.scheduling.work_queue import Work, WorkQueue
from gcs.tables.actors.table import ActorTable
from gcs.tables.nodes import Node, Nodes
from gcs.tables.ports import Environment, PeerReply, Table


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
        """By node, what was open: the ids of lease requests, and of workers being killed."""
        self._workers: dict[bytes, list[bytes]] = {}
        self.queue = WorkQueue(env, "nodes", env.settings.node_concurrency, self._reconcile)

    def start(self) -> None:
        for lease_id, node_id in self._env.store.live(Table.LEASES):
            if node_id in self._nodes.alive:
                self._leases.setdefault(node_id, []).append(lease_id)
            else:
                self._env.store.delete(Table.LEASES, lease_id)
        for worker_id, actor in self._actors.by_worker.items():
            if actor.node_id in self._nodes.alive:
                self._workers.setdefault(actor.node_id, []).append(worker_id)
        for node_id in self._nodes.alive:
            self.queue.add(node_id)

    def _reconcile(self, work: Work) -> None:
        leases, workers = self._leases.pop(work.key, []), self._workers.pop(work.key, [])

        def released() -> None:
            for lease_id in leases:
                self._env.store.delete(Table.LEASES, lease_id)
            work.finish()
            if node := self._nodes.alive.get(work.key):
                self._nodes.settle(node)

        def cancelled() -> None:
            if node := self._nodes.alive.get(work.key):
                countdown = Countdown(2 + len(leases), released)
                self._release_unused(node, workers, countdown)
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
            ask_raylet(self._env, node, "CancelWorkerLease", request, countdown.tick)

    def _end_worker(self, node: Node, lease_or_worker_id: bytes, countdown: Countdown) -> None:
        """A raylet keeps a worker that has run no constructor, even if we do not list it."""
        if len(lease_or_worker_id) == ids.LEASE:  # It may have been granted while we were down.
            lease = pb.ReturnWorkerLeaseRequest(
                lease_id=lease_or_worker_id,
                disconnect_worker=True,
                disconnect_worker_error_detail="The control store restarted and leases another.",
            )
            ask_raylet(self._env, node, "ReturnWorkerLease", lease, countdown.tick)
        elif len(lease_or_worker_id) == ids.WORKER:
            kill = pb.KillLocalActorRequest(
                intended_actor_id=ids.nil(ids.ACTOR), worker_id=lease_or_worker_id, force_kill=True
            )
            ask_raylet(self._env, node, "KillLocalActor", kill, countdown.tick)
        else:
            countdown.tick()

    def _release_unused(self, node: Node, workers: list[bytes], countdown: Countdown) -> None:
        def answered(reply: PeerReply) -> None:
            countdown.tick()

        in_use = [worker_id for worker_id in workers if worker_id in self._actors.by_worker]
        request = pb.ReleaseUnusedActorWorkersRequest(worker_ids_in_use=in_use)
        ask_raylet(self._env, node, "ReleaseUnusedActorWorkers", request, answered)
        bundles = pb.ReleaseUnusedBundlesRequest(
            bundles_in_use=[
                Bundle(bundle_id={"placement_group_id": group_id, "bundle_index": index})
                for group_id, index in self._view.by_node[node.id].bundles
            ]
        )
        ask_raylet(self._env, node, "ReleaseUnusedBundles", bundles, answered)

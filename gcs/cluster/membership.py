"""What follows, and in which order, when a node, a worker or a job comes or goes."""

from dataclasses import dataclass

from gcs.cluster.actors.actors import Actors
from gcs.cluster.actors.kills import Kills
from gcs.cluster.actors.lifecycle import Lifecycle
from gcs.cluster.autoscaler.loads import Loads
from gcs.cluster.groups.groups import Groups
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.nodes.health import watch_health
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.nodes.syncer import Syncer
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.reconciliation import Reconciler
from gcs.cluster.tasks.endings import TaskEndings
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.protos.autoscaler_pb2 import DrainNodeRequest
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.workers_pb2 import WorkerTableData

_SUBSCRIBERS_PER_MEMBER = 4


@dataclass(frozen=True, slots=True)
class Membership:
    _env: Environment
    _publishers: Publishers
    _nodes: Nodes
    _view: ResourceView
    _syncer: Syncer
    _loads: Loads
    _reconciler: Reconciler
    _workers: Workers
    _jobs: Jobs
    _groups: Groups
    _group_scheduler: GroupScheduler
    _actors: Actors
    _lifecycle: Lifecycle
    _kills: Kills
    _task_endings: TaskEndings

    def resume(self) -> None:
        for node in self._nodes.alive.values():
            watch_health(self._env, node, self._syncer.streams, self.node_failed)
            self._reconciler.reconcile(node, self._node_reconciled)
            if node.drain:  # A crash may have cut the marking short.
                self._env.resumable.run(self._actors.mark_preempted_on(node.id))

    def node_registered(self, info: GcsNodeInfo, peer: bytes) -> None:
        if self._nodes.is_dead(info.node_id):
            return  # No client lets a node come back. The raylet's CheckAlive will tell it so.
        node = self._nodes.register(info, peer)
        if node.id not in self._view.by_node:
            self._view.add_node(node)
            watch_health(self._env, node, self._syncer.streams, self.node_failed)
            self._lifecycle.retry_waiting_for_nodes()
        for other in list(self._nodes.alive.values()) if node.is_head else ():
            if other.is_head and other is not node:
                self.node_failed(other)

    def node_draining(self, node: Node, request: DrainNodeRequest) -> None:
        self._nodes.start_draining(node, request)
        self._env.resumable.run(self._actors.mark_preempted_on(node.id))
        self._view.layout_changed()
        self._env.journal.note(node.id, f"draining: {request.reason_message}")

    def node_failed(self, node: Node) -> None:
        """It stopped answering, or another head has taken its place."""
        self.node_died(node.id, self._nodes.cause_of_silence(node))

    def node_died(self, node_id: bytes, death: NodeDeathInfo) -> None:
        if (node := self._nodes.remove(node_id, death)) is None:
            return
        # Nothing new may be placed there from now on, however long the rest takes.
        group_ids = self._view.remove_node(node)
        self._group_scheduler.end_unusable_nominations()
        self._syncer.remove_node(node)
        self._loads.remove_node(node)
        self._env.resumable.run(self._end_work_on(node, death, group_ids))

    def worker_died(self, report: WorkerTableData) -> None:
        worker = self._workers.end(report)
        self._worker_ended(worker.worker_address.worker_id)
        self._actors.worker_died(worker)
        self._workers.publish_death(worker.worker_address)

    def job_finished(self, job_id: bytes) -> None:
        if self._jobs.finish(job_id):
            self._task_endings.job_finished(job_id)
            self._groups.creator_ended(job_id)

    def sweep(self) -> Steps:
        """Ends that we did not see, or that a crash cut short. Owners come before what they own."""
        for node_id in self._workers.dead_hosts():
            yield from self._end_workers_on(node_id)
        for job in list(self._jobs.live.values()):
            if self._nodes.is_dead(job.node_id) or self._workers.is_dead(job.driver_id):
                self.job_finished(job.id)
            elif not job.finished:
                self._syncer.note_work_on(job.node_id)  # A driver's tasks go to its own raylet.
            yield

    def is_alive(self, member_id: bytes) -> bool | None:
        """Of a node or a worker. None if we never heard of it."""
        if member_id in self._nodes.alive:
            return True
        return False if self._nodes.is_dead(member_id) else self._workers.is_alive(member_id)

    def subscriber_allowance(self, owner_id: bytes, peer: bytes) -> int:
        """A raylet, worker or driver that is refused a subscription hangs. So each has some
        beyond MAX_SUBSCRIBERS, and the caps on members bound those."""
        nodes, workers = self._nodes.alive, self._workers.live
        is_member = owner_id in workers or any(node.peer == peer for node in nodes.values())
        return _SUBSCRIBERS_PER_MEMBER * (len(nodes) + len(workers)) if is_member else 0

    def _node_reconciled(self, node: Node) -> None:
        node.reconciled = True
        self._view.layout_changed()
        self._lifecycle.node_reconciled(node)

    def _end_work_on(self, node: Node, death: NodeDeathInfo, group_ids: list[bytes]) -> Steps:
        for job in [each for each in self._jobs.live.values() if each.node_id == node.id]:
            self.job_finished(job.id)
            yield
        yield from self._end_workers_on(node.id)
        # Groups first, so that their actors restart on bundles that exist.
        yield from self._groups.node_died(node, group_ids)
        yield from self._actors.node_died(node, death)
        yield from node.scope.end()
        self._nodes.disconnect(node)

    def _end_workers_on(self, node_id: bytes) -> Steps:
        # Nothing is published: the node's own death tells every client about its workers.
        for worker in self._workers.on(node_id):
            if worker.id in self._workers.live:
                self._workers.end_with_node(worker)
                self._worker_ended(worker.id)
            yield

    def _worker_ended(self, worker_id: bytes) -> None:
        self._publishers.owner_ended(worker_id)
        self._kills.worker_ended(worker_id)
        self._task_endings.worker_ended(worker_id)

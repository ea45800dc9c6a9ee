"""Gets an actor a worker from the raylets, and runs its constructor there."""

import logging
from typing import Protocol

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.cluster.actors import causes, specs
from gcs.cluster.actors.kills import Kills
from gcs.cluster.actors.lease_queue import LeaseLine, LeaseQueue, shape_of
from gcs.cluster.actors.record import Actor, Launch
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import WORKER, Request, ask_raylet, parse_reply
from gcs.cluster.workers.record import Worker
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.ports.work_queue import Work, WorkQueue
from gcs.protos import peers_pb2 as pb
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec
from gcs.protos.common_pb2 import ActorDeathCause

log = logging.getLogger(__name__)

_CANCEL_AGAIN_SECONDS = 1.0
_GROUP_REMOVED = pb.RequestWorkerLeaseReply.SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED


class Outcomes(Protocol):
    def created(self, actor: Actor, reply: pb.PushTaskReply) -> None: ...
    def destroy(self, actor: Actor, cause: ActorDeathCause, *, force: bool = True) -> None: ...


class Launcher:
    def __init__(
        self,
        env: Environment,
        table: ActorTable,
        groups: GroupTable,
        nodes: Nodes,
        workers: Workers,
        leases: LeaseQueue[Launch],
        kills: Kills,
        queue: WorkQueue,
        outcomes: Outcomes,
    ) -> None:
        self._env = env
        self._table = table
        self._groups = groups
        self._nodes = nodes
        self._workers = workers
        self._queue = queue
        self._outcomes = outcomes
        self._waiting_for_nodes: dict[bytes, None] = {}
        self._leasing: dict[bytes, dict[Launch, None]] = {}
        self._leases = leases
        self._kills = kills

    def launch(self, actor: Actor, work: Work) -> None:
        launch = actor.launch = Launch(actor, work, self._env.clock.now_ms())
        self._waiting_for_nodes.pop(actor.id, None)
        group = self._groups.by_id.get(actor.group_id)
        if group and not actor.worker_id and not group.takes_actors:
            actor.launch = None
            work.finish()  # It is queued again when the group is placed or removed.
            return
        if (spec := self._spec(actor)) is None:
            return
        destination, actor.destination_id = self._nodes.alive.get(actor.destination_id), b""
        if actor.worker_id:  # Granted before our own restart.
            self._push(launch, spec, self._table.row(actor))
        elif destination and destination.reconciled:
            self._request_lease(launch, spec, destination, grant_or_reject=True)
        elif node := self._first_node(actor, spec, shape := shape_of(spec)):
            line = launch.line = self._leases.line(node.id, shape)
            if node.reconciled and line.has_room and not line.waiting:
                line.open += 1
                self._request_lease(launch, spec, node, grant_or_reject=False)
            else:
                self._leases.wait(line, launch, spec)
        else:
            self._wait_for_nodes(launch)

    def leasing_on(self, node: Node) -> list[Actor]:
        return [launch.actor for launch in self._leasing.get(node.id, ())]

    def node_reconciled(self, node: Node) -> None:
        def send_all() -> Steps:
            for line in self._leases.lines_for(node.id):
                self._send_waiting(line)
                yield

        self._env.resumable.run(send_all())

    def redirect_from(self, node: Node) -> Steps:
        """Those that had yet to ask a node that has died ask another, and lose nothing."""
        for line in self._leases.lines_for(node.id):
            while line.waiting:
                self._leave_line(launch := next(iter(line.waiting)))
                self._wait_for_nodes(launch)
                yield
        self.retry_waiting_for_nodes()

    def abandon(self, actor: Actor) -> None:
        """Stop launching. A lease request stays open: it may be granted all the same."""
        self._waiting_for_nodes.pop(actor.id, None)
        launch, actor.launch = actor.launch, None
        if launch is None:
            return
        launch.work.finish()
        if launch.push:
            launch.push.cancel()
        elif not launch.lease_id:
            self._leave_line(launch)
        else:
            self._cancel_lease(launch)

    def retry_waiting_for_nodes(self) -> None:
        def queue_all(actor_ids: dict[bytes, None]) -> Steps:
            for actor_id in actor_ids:
                self._queue.add(actor_id)
                yield

        waiting, self._waiting_for_nodes = self._waiting_for_nodes, {}
        self._env.resumable.run(queue_all(waiting))

    def _spec(self, actor: Actor) -> TaskSpec | None:
        try:
            return self._table.spec(actor)
        except DecodeError:
            log.warning("The stored spec of actor %s cannot be read.", actor.id.hex())
            self._outcomes.destroy(actor, causes.spec_lost())
            return None

    def _first_node(self, actor: Actor, spec: TaskSpec, shape: int) -> Node | None:
        """Raylets choose where an actor runs. We only choose whom to ask first."""
        alive = self._nodes.alive
        if node := alive.get(specs.pinned_node_id(spec) or b""):
            return node
        if spec.required_resources and (node := alive.get(actor.owner.node_id)):
            return node
        # An actor that needs nothing stays where it is first asked for. Any other may have to wait,
        # which costs least in one line with its like.
        is_waiting_kind = spec.required_resources or spec.label_selector.label_constraints
        draw = shape if is_waiting_kind else int.from_bytes(self._env.random_bytes(4))
        nodes = self._nodes.in_order()
        if nodes and not nodes[draw % len(nodes)].reconciled:
            nodes = [each for each in nodes if each.reconciled] or nodes
        return nodes[draw % len(nodes)] if nodes else None

    def _leave_line(self, launch: Launch) -> None:
        line, launch.line = launch.line, None
        if line:
            self._leases.leave(line, launch)
            self._send_waiting(line)

    def _send_waiting(self, line: LeaseLine[Launch]) -> None:
        node = self._nodes.alive.get(line.node_id)
        while node and node.reconciled and line.has_room and line.waiting:
            launch = next(iter(line.waiting))
            if spec := self._spec(launch.actor):
                line.open += 1
                self._leases.leave(line, launch)
                self._request_lease(launch, spec, node, grant_or_reject=False)

    def _request_lease(
        self, launch: Launch, spec: TaskSpec, node: Node, *, grant_or_reject: bool
    ) -> None:
        lease_id = self._env.random_bytes(ids.LEASE)
        launch.node, launch.lease_id = node, lease_id
        self._leasing.setdefault(node.id, {})[launch] = None
        # After a crash this tells us what to cancel; its worker would otherwise be held for ever.
        self._env.store.put(Table.LEASES, lease_id, node.id)
        request = pb.RequestWorkerLeaseRequest(grant_or_reject=grant_or_reject)
        specs.fill_lease(request.lease_spec, spec, lease_id)
        ask_raylet(
            self._env,
            node,
            "RequestWorkerLease",
            request,
            lambda reply: self._lease_answered(launch, node, reply),
        )

    def _cancel_lease(self, launch: Launch) -> None:
        """A raylet forgets a cancellation that overtakes its request, so we repeat it."""

        def answered(reply: PeerReply) -> None:
            if launch.lease_id:
                self._env.clock.call_later(
                    _CANCEL_AGAIN_SECONDS, lambda: self._cancel_lease(launch)
                )

        if launch.lease_id and launch.node and launch.node.id in self._nodes.alive:
            request = pb.CancelWorkerLeaseRequest(lease_id=launch.lease_id)
            ask_raylet(
                self._env, launch.node, "CancelWorkerLease", request, answered, CallKind.CLEANUP
            )

    def _lease_answered(self, launch: Launch, node: Node, reply: PeerReply) -> None:
        self._env.store.delete(Table.LEASES, launch.lease_id)
        launch.lease_id = b""
        del self._leasing[node.id][launch]
        if not self._leasing[node.id]:
            del self._leasing[node.id]
        self._leave_line(launch)
        answer = parse_reply(reply, pb.RequestWorkerLeaseReply)
        granted = answer is not None and len(answer.worker_address.worker_id) == ids.WORKER
        if launch.actor.launch is not launch:
            if answer and granted:
                self._kills.return_worker(node, answer.worker_address.worker_id)
        elif answer is None or answer.rejected or node.id not in self._nodes.alive:
            self._try_again(launch)
        elif answer.canceled:
            if (
                answer.failure_type == _GROUP_REMOVED
                and launch.actor.group_id in self._groups.by_id
            ):
                self._try_again(launch)  # We only took bundles back, and will place them again.
            elif cause := causes.lease_failed(answer):
                self._outcomes.destroy(launch.actor, cause)
            else:
                self._wait_for_nodes(launch)
        elif granted:
            self._granted(launch, node, answer)
        else:
            self._spill(launch, answer.retry_at_raylet_address.node_id)

    def _spill(self, launch: Launch, node_id: bytes) -> None:
        node = self._nodes.alive.get(node_id)
        if node is None or not node.reconciled:
            self._try_again(launch)
        elif spec := self._spec(launch.actor):
            self._request_lease(launch, spec, node, grant_or_reject=True)

    def _granted(self, launch: Launch, node: Node, answer: pb.RequestWorkerLeaseReply) -> None:
        actor, address = launch.actor, answer.worker_address
        if self._workers.is_dead(address.worker_id):  # The report of its death overtook the grant.
            self._try_again(launch)
            return
        address.node_id = node.id
        self._table.assign_worker(actor, node.id, address.worker_id)
        actor.preempted = node.drain is not None  # The notice has overtaken the grant.
        row = self._table.row(actor)
        row.address.CopyFrom(address)
        row.pid = answer.worker_pid
        row.resource_mapping.extend(answer.resource_mapping)
        self._table.save(actor, row)
        if spec := self._spec(actor):
            self._push(launch, spec, row)

    def _push(self, launch: Launch, spec: TaskSpec, row: ActorTableData) -> None:
        spec.attempt_number = launch.actor.restarts & 0x7FFFFFFF
        spec.dependency_resolution_timestamp_ms = launch.started_ms
        spec.lease_grant_timestamp_ms = self._env.clock.now_ms()
        worker = Worker(row.address, may_be_driver=False)
        request = pb.PushTaskRequest(
            intended_worker_id=worker.id,
            task_spec=spec,
            sequence_number=-1,
            client_processed_up_to=-1,
            resource_mapping=row.resource_mapping,
        )
        launch.push = Request(
            self._env,
            worker.address,
            WORKER + "PushTask",
            request,
            lambda reply: self._push_answered(launch, worker, reply),
            self._nodes.alive.get(launch.actor.node_id),
            unreachable=lambda reply: self._workers.suspect(worker),
        )

    def _push_answered(self, launch: Launch, worker: Worker, reply: PeerReply) -> None:
        launch.push = None
        if answer := parse_reply(reply, pb.PushTaskReply):
            launch.actor.launch = None
            launch.work.finish()
            self._outcomes.created(launch.actor, answer)
        else:
            # The worker is exiting, or another has its port. The report of its death decides.
            self._workers.suspect(worker)
            self._try_again(launch)

    def _try_again(self, launch: Launch) -> None:
        launch.actor.launch = None
        launch.work.retry()

    def _wait_for_nodes(self, launch: Launch) -> None:
        """No raylet will take it now. Wait for the nodes to change, or for the next sweep."""
        launch.actor.launch = None
        launch.work.finish()
        self._waiting_for_nodes[launch.actor.id] = None

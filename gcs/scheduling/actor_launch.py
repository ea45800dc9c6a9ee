"""Gets an actor a worker from the raylets, and runs its constructor there."""

import logging
from typing import Protocol

from google.protobuf.message import DecodeError

from gcs import ids
from gcs.memory.ledger import Usage
from gcs.protos import peers_pb2 as pb
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec
from gcs.protos.common_pb2 import ActorDeathCause
from gcs.scheduling.lease_queue import LeaseQueue, Line, shape_of
from gcs.scheduling.requests import WORKER, Request, ask_raylet, parse_reply
from gcs.scheduling.work_queue import Work, WorkQueue
from gcs.tables.actors import causes, specs
from gcs.tables.actors.record import Actor
from gcs.tables.actors.table import ActorTable
from gcs.tables.groups.table import GroupTable
from gcs.tables.nodes import Node, Nodes
from gcs.tables.ports import CallKind, Cancellable, Environment, PeerReply, Table
from gcs.tables.resumable import Steps
from gcs.tables.workers import Worker, Workers

log = logging.getLogger(__name__)

_CANCEL_AGAIN_SECONDS = 1.0
_GROUP_REMOVED = pb.RequestWorkerLeaseReply.SCHEDULING_CANCELLED_PLACEMENT_GROUP_REMOVED


class Outcomes(Protocol):
    def created(self, actor: Actor, reply: pb.PushTaskReply) -> None: ...
    def destroy(self, actor: Actor, cause: ActorDeathCause, *, force: bool = True) -> None: ...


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
        self.line: Line[Launch] | None = None
        """Where it waits for its first request, or counts while that is open."""
        self.push: Request | None = None


class Launcher:
    def __init__(
        self,
        env: Environment,
        table: ActorTable,
        groups: GroupTable,
        nodes: Nodes,
        workers: Workers,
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
        self._starved: dict[bytes, None] = {}
        self._forced_kills: dict[bytes, Cancellable] = {}
        self._leasing: dict[bytes, dict[Launch, None]] = {}
        self.leases: LeaseQueue[Launch] = LeaseQueue()
        env.ledger.open("waiting_leases", self.leases.usage)
        env.ledger.open(
            "actor_exits", lambda: Usage(len(self._forced_kills), 1500 * len(self._forced_kills))
        )

    def launch(self, actor: Actor, work: Work) -> None:
        launch = actor.launch = Launch(actor, work, self._env.clock.now_ms())
        self._starved.pop(actor.id, None)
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
        elif destination and destination.settled:
            self._request_lease(launch, spec, destination, grant_or_reject=True)
        elif node := self._first_node(actor, spec, shape := shape_of(spec)):
            line = launch.line = self.leases.line(node.id, shape)
            if node.settled and line.has_room and not line.waiting:
                line.open += 1
                self._request_lease(launch, spec, node, grant_or_reject=False)
            else:
                self.leases.wait(line, launch, spec)
        else:
            self._starve(launch)

    def leasing_on(self, node: Node) -> list[Actor]:
        return [launch.actor for launch in self._leasing.get(node.id, ())]

    def node_reconciled(self, node: Node) -> None:
        def send_all() -> Steps:
            for line in self.leases.lines_for(node.id):
                self._send_waiting(line)
                yield

        self._env.resumable.run(send_all())

    def redirect_from(self, node: Node) -> Steps:
        """Those that had yet to ask a node that has died ask another, and lose nothing."""
        for line in self.leases.lines_for(node.id):
            while line.waiting:
                self._leave_line(launch := next(iter(line.waiting)))
                self._starve(launch)
                yield
        self.retry_starved()

    def worker_ended(self, worker_id: bytes) -> None:
        if timer := self._forced_kills.pop(worker_id, None):
            timer.cancel()

    def abandon(self, actor: Actor) -> None:
        """Stop launching. A lease request stays open: it may be granted all the same."""
        self._starved.pop(actor.id, None)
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

    def retry_starved(self) -> None:
        def queue_all(actor_ids: dict[bytes, None]) -> Steps:
            for actor_id in actor_ids:
                self._queue.add(actor_id)
                yield

        starved, self._starved = self._starved, {}
        self._env.resumable.run(queue_all(starved))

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
        nodes = [each for each in alive.values() if each.settled] or list(alive.values())
        return nodes[draw % len(nodes)] if nodes else None

    def _leave_line(self, launch: Launch) -> None:
        line, launch.line = launch.line, None
        if line:
            self.leases.leave(line, launch)
            self._send_waiting(line)

    def _send_waiting(self, line: Line[Launch]) -> None:
        node = self._nodes.alive.get(line.node_id)
        while node and node.settled and line.has_room and line.waiting:
            launch = next(iter(line.waiting))
            if spec := self._spec(launch.actor):
                line.open += 1
                self.leases.leave(line, launch)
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
                self._return_worker(node, answer.worker_address.worker_id)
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
                self._starve(launch)
        elif granted:
            self._granted(launch, node, answer)
        else:
            self._spill(launch, answer.retry_at_raylet_address.node_id)

    def _spill(self, launch: Launch, node_id: bytes) -> None:
        node = self._nodes.alive.get(node_id)
        if node is None or not node.settled:
            self._try_again(launch)
        elif spec := self._spec(launch.actor):
            self._request_lease(launch, spec, node, grant_or_reject=True)

    def _granted(self, launch: Launch, node: Node, answer: pb.RequestWorkerLeaseReply) -> None:
        actor, address = launch.actor, answer.worker_address
        if self._workers.is_dead(address.worker_id):  # The report of its death overtook the grant.
            self._try_again(launch)
            return
        address.node_id = node.id
        self._table.seat(actor, node.id, address.worker_id)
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
            # The worker is exiting, or another has its port. The report of its death settles it.
            self._workers.suspect(worker)
            self._try_again(launch)

    def _try_again(self, launch: Launch) -> None:
        launch.actor.launch = None
        launch.work.retry()

    def _starve(self, launch: Launch) -> None:
        """No raylet will take it now. Wait for the nodes to change, or for the next sweep."""
        launch.actor.launch = None
        launch.work.finish()
        self._starved[launch.actor.id] = None

    def _return_worker(self, node: Node, worker_id: bytes) -> None:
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

"""How an actor comes alive, restarts and ends."""

from collections.abc import Callable

from gcs.base import ids
from gcs.base.errors import RayCode
from gcs.cluster.actors import causes
from gcs.cluster.actors.kills import Kills
from gcs.cluster.actors.launcher import Launcher
from gcs.cluster.actors.lease_queue import LeaseQueue
from gcs.cluster.actors.record import (
    ALIVE,
    DEAD,
    PENDING,
    RESTARTING,
    Actor,
    Launch,
    went_out_of_scope,
)
from gcs.cluster.actors.specs import NO_ADDRESS
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.record import Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import WORKER, Request
from gcs.cluster.quotas.gate import ResourceGate
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.peers import PeerReply
from gcs.ports.replies import status_field
from gcs.ports.resumable import Steps
from gcs.ports.work_queue import Work, WorkQueue
from gcs.protos.actors_pb2 import ActorTableData, CreateActorReply
from gcs.protos.common_pb2 import ActorDeathCause, ActorDiedErrorContext
from gcs.protos.peers_pb2 import PushTaskReply, WaitForActorRefDeletedRequest

_REMEMBERED_INCARNATIONS = 10
_WAIT_FOR_LAST_REFERENCE = WORKER + "WaitForActorRefDeleted"


class Lifecycle:
    def __init__(
        self,
        env: Environment,
        table: ActorTable,
        groups: GroupTable,
        nodes: Nodes,
        workers: Workers,
        leases: LeaseQueue[Launch],
        kills: Kills,
        gate: ResourceGate,
        process_ended: Callable[[bytes], object],
    ) -> None:
        """`process_ended` is told when an actor dies or restarts, which orphans its groups."""
        self._env = env
        self._table = table
        self._groups = groups
        self._workers = workers
        self._nodes = nodes
        self._kills = kills
        self._gate = gate
        self._process_ended = process_ended
        self.queue = WorkQueue(
            env,
            "actors",
            lambda: env.settings.actor_concurrency,
            self._advance,
            (0.005, 0.5, 1.5),
            slow_after=0.1,
        )
        self._launcher = Launcher(
            env, table, groups, nodes, workers, leases, kills, self.queue, self
        )

    def start(self, actor: Actor) -> None:
        """Its arguments are resolved."""
        self._table.move(actor, PENDING, self._table.row(actor))
        self.queue.add(actor.id)

    def created(self, actor: Actor, reply: PushTaskReply) -> None:
        """The constructor returned. If it raised, the worker exits next and tells us why."""
        row = self._table.row(actor)
        row.timestamp = now = self._env.clock.now_ms()
        row.start_time = row.start_time or now
        row.node_id = actor.node_id
        row.repr_name = reply.actor_repr_name
        self._table.move(actor, ALIVE, row)
        answer = CreateActorReply(borrowed_refs=reply.borrowed_refs)
        if reply.borrowed_refs:
            self._table.save_borrowed_refs(actor, answer.SerializeToString())
        answer.actor_address.CopyFrom(row.address)
        status = b""
        if reply.is_application_error:
            status = status_field(RayCode.CreationTaskError, reply.task_execution_error)
        self._answer_waiters(actor, status + answer.SerializeToString())

    def process_lost(self, actor: Actor, cause: ActorDeathCause, *, restartable: bool) -> None:
        """Its worker or its node died, or the lease for it was taken away."""
        self._launcher.abandon(actor)
        self._table.unassign_worker(actor)
        if restartable and actor.may_restart and not self._has_lost_group(actor):
            self.restart(actor, causes.explain(cause))
        else:
            self._die(actor, cause, forget=True)

    def restart(self, actor: Actor, why: str) -> None:
        actor.check_move(RESTARTING)
        actor.restarts += 1
        actor.preemptions += actor.preempted
        actor.preempted = actor.out_of_scope = False
        row = self._table.row(actor)
        if not ids.is_nil(row.address.worker_id):
            row.previous_incarnations.add(
                worker_id=row.address.worker_id, node_id=row.address.node_id
            )
            del row.previous_incarnations[:-_REMEMBERED_INCARNATIONS]
        row.address.CopyFrom(NO_ADDRESS)
        del row.resource_mapping[:]
        self._table.move(actor, RESTARTING, row, why)
        self.queue.add(actor.id)
        self._process_ended(actor.id)

    def destroy(self, actor: Actor, cause: ActorDeathCause, *, force: bool = True) -> None:
        self._launcher.abandon(actor)
        self._kills.kill(actor, cause, force=force)
        self._table.unassign_worker(actor)
        reason = cause.actor_died_error_context.reason
        lineage_may_need_it = reason == ActorDiedErrorContext.OUT_OF_SCOPE and actor.may_restart
        self._die(actor, cause, forget=not lineage_may_need_it)

    def resume(self, actor: Actor) -> None:
        """It was just reloaded. One that runs needs nothing."""
        # Ray's server and release 0.1 keep the dead for their handles, and the mark for a restart.
        if actor.state == DEAD and not (actor.out_of_scope and actor.may_restart):
            self._die(actor, self._table.row(actor).death_cause, forget=True)
            return
        if actor.needs_worker:
            actor.preempted = False
        if actor.state == RESTARTING and not actor.holds_quota:
            if actor.lineage_restarts:  # It may have been waiting for its quota.
                self._gate.enter(actor, self._admitted)
            else:
                self._gate.hold(actor)
        if actor.state in (PENDING, RESTARTING) or self._needs_watching(actor):
            self.queue.add(actor.id)

    def watch_owner(self, actor: Actor) -> None:
        """The owner answers when no reference to the actor is left, not even in lineage."""
        if actor.owner_poll is not None or not self._needs_watching(actor):
            return

        def answered(reply: PeerReply) -> None:
            self.destroy(actor, causes.references_deleted(), force=False)

        actor.owner_poll = Request(
            self._env,
            actor.owner.address,
            _WAIT_FOR_LAST_REFERENCE,
            WaitForActorRefDeletedRequest(intended_worker_id=actor.owner.id, actor_id=actor.id),
            answered,
            self._nodes.alive.get(actor.owner.node_id),
            unreachable=lambda reply: self._workers.suspect(actor.owner),
        )

    def stop_launching(self, actor: Actor) -> None:
        self._launcher.abandon(actor)

    def group_placed_or_removed(self, group: Group) -> None:
        for actor in self._table.by_group.get(group.id, ()):
            if actor.needs_worker:
                self.queue.add(actor.id)

    def retry_waiting_for_nodes(self) -> None:
        self._launcher.retry_waiting_for_nodes()

    def node_reconciled(self, node: Node) -> None:
        self._launcher.node_reconciled(node)

    def leasing_on(self, node: Node) -> list[Actor]:
        return self._launcher.leasing_on(node)

    def redirect_from(self, node: Node) -> Steps:
        return self._launcher.redirect_from(node)

    def _needs_watching(self, actor: Actor) -> bool:
        """An open call costs as much memory as all the rest of an actor, and a live one can do
        without: its owner reports it out of scope, and we see the death of an owner that we know.
        After a lineage restart, that report may come before the restart that it follows."""
        return not actor.detached and (
            actor.state == DEAD
            or actor.lineage_restarts > 0
            or actor.owner.id not in self._workers.live
        )

    def _advance(self, work: Work) -> None:
        """Do whatever the actor's state calls for, be it new, restarting or just reloaded."""
        if (actor := self._table.by_id.get(work.key)) is None:
            work.finish()
            return
        self.watch_owner(actor)
        if actor.needs_worker and self._has_lost_group(actor):
            # Only a raylet that held a bundle would tell us. Any other keeps the lease waiting.
            work.finish()
            self.destroy(actor, causes.group_removed())
        elif (
            actor.state in (PENDING, RESTARTING)
            and actor.launch is None
            and self._gate.enter(actor, self._admitted)
        ):
            self._launcher.launch(actor, work)
        else:
            work.finish()

    def _admitted(self, actor: Actor) -> None:
        self.queue.add(actor.id)

    def _has_lost_group(self, actor: Actor) -> bool:
        return bool(actor.group_id) and self._groups.is_removed(actor.group_id)

    def _die(self, actor: Actor, cause: ActorDeathCause, *, forget: bool) -> None:
        row = self._table.row(actor)
        was_dead = actor.state == DEAD
        # The first cause stands, unless it would let clients hope for a restart that cannot come.
        changed = not was_dead or (actor.out_of_scope and forget and actor.may_restart)
        if changed:
            causes.add_identity(cause, row)
            row.death_cause.CopyFrom(cause)
            row.timestamp = row.end_time = self._env.clock.now_ms()
            actor.out_of_scope = went_out_of_scope(row)
        self.queue.forget(actor.id)
        self._gate.leave(actor)
        if forget:
            self._forget(actor)
        if changed:
            self._table.move(actor, DEAD, row, causes.explain(cause))
        else:
            self._table.save(actor, row)
        if forget:
            self._table.end_subscriptions(actor)
        else:
            self.watch_owner(actor)
        if actor.waiters:
            self._answer_waiters(actor, creation_cancelled(row))
        if not was_dead:
            self._process_ended(actor.id)

    def _forget(self, actor: Actor) -> None:
        if actor.owner_poll is not None:
            actor.owner_poll.cancel()
            actor.owner_poll = None
        self._table.remove(actor)

    def _answer_waiters(self, actor: Actor, payload: bytes) -> None:
        waiters, actor.waiters = actor.waiters, ()
        for waiter in waiters:
            waiter.send(payload)


def creation_cancelled(row: ActorTableData) -> bytes:
    status = status_field(RayCode.SchedulingCancelled, "The actor died before it was created.")
    return status + CreateActorReply(death_cause=row.death_cause).SerializeToString()

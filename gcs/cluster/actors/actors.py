"""What clients ask of actors, and what the death of a worker or a node means for them."""

import re

from google.protobuf.message import DecodeError

from gcs.base import ids
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.sliced import emptying
from gcs.cluster import rows
from gcs.cluster.actors import causes, specs
from gcs.cluster.actors.early_reports import EarlyReports
from gcs.cluster.actors.kills import Kills
from gcs.cluster.actors.lifecycle import Lifecycle, creation_cancelled
from gcs.cluster.actors.record import ALIVE, DEAD, UNREADY, Actor
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.record import Group
from gcs.cluster.kv.runtime_envs import PACKAGE_PREFIX, package_uris
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.quotas.gate import ResourceGate
from gcs.cluster.quotas.intake import Intake
from gcs.cluster.rows import RowLoader
from gcs.cluster.workers.record import Worker, describe_exit
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.ports.transitions import Move
from gcs.protos.actors_pb2 import ActorTableData, CreateActorReply, TaskSpec
from gcs.protos.common_pb2 import ActorDeathCause, NodeDeathInfo
from gcs.protos.workers_pb2 import WorkerTableData

_ANONYMOUS_NAMESPACE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COPIES_OF_SPEC = 7  # At most, on its way into the store as a spec and in a row.


class Actors:
    def __init__(
        self,
        env: Environment,
        publishers: Publishers,
        table: ActorTable,
        lifecycle: Lifecycle,
        kills: Kills,
        nodes: Nodes,
        workers: Workers,
        intake: Intake,
        gate: ResourceGate,
    ) -> None:
        self._intake = intake
        self._gate = gate
        self._env = env
        self._publishers = publishers
        self._table = table
        self._lifecycle = lifecycle
        self._kills = kills
        self._nodes = nodes
        self._workers = workers
        self._early_reports = EarlyReports(env)
        self._loaded_without_spec: list[Actor] = []
        self._dead_owners: dict[bytes, str] = {}
        """Those with actors left to destroy in a later step, and how each died."""

    def load(self, loader: RowLoader) -> None:
        def load_row(key: bytes, row: ActorTableData) -> None:
            rows.require_key(key, row.actor_id)
            actor = self._table.new_record(row)
            if actor.name in self._table.by_name:
                raise ValueError("another actor has its name")
            if not actor.detached and (size := plain_spec_sizes.get(key)) is not None:
                actor.spec_bytes = size
            elif not self._load_spec(actor):
                self._loaded_without_spec.append(actor)
            self._table.index(actor)
            address = row.address
            if actor.state != DEAD and not ids.is_nil(worker_id := address.worker_id):
                self._table.assign_worker(actor, address.node_id, worker_id)

        self._early_reports.load()
        plain_spec_sizes = self._env.store.sizes_without(Table.ACTOR_SPECS, PACKAGE_PREFIX)
        loader.read(Table.ACTORS, ActorTableData, load_row)
        self._table.count_loaded()
        self._gate.hold_all([actor for actor in self._table.by_id.values() if actor.worker_id])

    def resume(self) -> None:
        for actor in list(self._table.by_id.values()):
            self._lifecycle.resume(actor)
        without_spec, self._loaded_without_spec = self._loaded_without_spec, []
        for actor in without_spec:
            if actor.id in self._table.by_id:
                self._lifecycle.destroy(actor, causes.spec_lost())
        for actor_id in self._env.store.keys(Table.ACTOR_SPECS):
            if actor_id not in self._table.by_id:
                self._env.store.delete(Table.ACTOR_SPECS, actor_id)

    def register(self, spec: TaskSpec, size: int | None = None, refusal: str | None = None) -> None:
        """`size` is the spec's, which protobuf can only tell by serializing it. With a `refusal`,
        the spec was too large to read whole."""
        actor_id = specs.validate(spec)
        if actor_id in self._table.by_id or self._table.is_dead(actor_id):
            return  # A repeat.
        creation, job_id = spec.actor_creation_task_spec, ids.job_of(actor_id)
        if (creation.ray_namespace, creation.name) in self._table.by_name:
            raise RayStatusError(
                RayCode.AlreadyExists,
                f"Actor with name '{creation.name}' already exists in the namespace "
                f"{creation.ray_namespace}",
            )
        if refusal:
            self._env.audit.refusal(job_id, refusal)
        else:
            size = size or spec.ByteSize()
            memory = _COPIES_OF_SPEC * size
            refusal = self._intake.refusal(job_id, memory, actors=1, stored_bytes=size)
        if refusal:
            spec.ClearField("runtime_env_info")
        row = specs.first_row(spec)
        actor = self._table.new_record(row)
        if self._env.observe:
            self._env.observe(row, Move.FIRST)
        if refusal:
            self._refuse(actor, row, refusal)
            return
        if spec.runtime_env_info.HasField("uris"):
            actor.uris = package_uris(spec.runtime_env_info)
        if actor.detached:
            self._warn_of_anonymous_namespace(row)
        self._table.add(actor)
        self._table.save_spec(actor, spec)
        self._table.save_and_publish(actor, row, whole=True)
        self._env.counters["actors_registered"] += 1
        if self._destroy_if_orphaned(actor.owner.id):
            return
        if self._early_reports.take(actor_id):
            self.report_out_of_scope(actor_id, lineage_restarts=0)
        else:
            self._lifecycle.watch_owner(actor)

    def create(self, spec: TaskSpec, call: Reply) -> None:
        actor_id = specs.validate(spec)
        actor = self._table.by_id.get(actor_id)
        if actor is None or actor.state == DEAD:
            if (row := self.row(actor_id)) is None:
                raise RayStatusError(RayCode.Invalid, "The actor is not registered.")
            call.send(creation_cancelled(ActorTableData.FromString(row)))
        elif actor.state == ALIVE:
            answer = CreateActorReply(actor_address=self._table.row(actor).address)
            call.send(answer.SerializeToString() + self._table.borrowed_refs(actor))
        else:
            if actor.state == UNREADY:
                if refusal := self._refusal_of_arguments(actor, spec):
                    self._lifecycle.destroy(actor, causes.unschedulable(refusal))
                    call.send(creation_cancelled(self._table.row(actor)))
                    return
                self._table.save_spec(actor, spec)  # Its arguments are resolved now.
                self._lifecycle.start(actor)
            # Last, so that the actor starts even if its owner is told to ask again.
            call.park(lambda: _stop_waiting(actor, call))
            actor.waiters += (call,)

    def refuse_creation(self, spec: TaskSpec, refusal: str, call: Reply) -> None:
        """With its arguments resolved, the spec is too large to read whole."""
        actor = self._table.by_id.get(specs.validate(spec))
        if actor and actor.state == UNREADY:
            self._env.audit.refusal(ids.job_of(actor.id), refusal)
            self._lifecycle.destroy(actor, causes.unschedulable(refusal))
        self.create(spec, call)

    def row(self, actor_id: bytes) -> bytes | None:
        """A handle waits for ever for an actor that we do not know, so one that has left our
        history still gets a record."""
        row = self._env.store.get(Table.ACTORS, actor_id)
        if row is None and self._table.is_destroyed(actor_id):
            stub = ActorTableData(
                actor_id=actor_id, job_id=ids.job_of(actor_id), state=DEAD, address=specs.NO_ADDRESS
            )
            stub.death_cause.CopyFrom(causes.record_expired())
            stub.death_cause.actor_died_error_context.actor_id = actor_id
            return stub.SerializeToString()
        return row

    def kill(self, actor_id: bytes, *, force: bool, no_restart: bool) -> None:
        if (actor := self._table.by_id.get(actor_id)) is None:
            raise RayStatusError(
                RayCode.NotFound, f"Could not find actor with ID {actor_id[:64].hex()}."
            )
        if no_restart:
            self._lifecycle.destroy(actor, causes.killed())
        elif actor.state not in (UNREADY, DEAD):
            self._kills.kill(actor, causes.killed(), force=force)
            if actor.state != ALIVE:  # Otherwise the report of its worker's death restarts it.
                self._lifecycle.process_lost(actor, causes.killed(), restartable=True)

    def report_out_of_scope(self, actor_id: bytes, lineage_restarts: int) -> None:
        actor = self._table.by_id.get(actor_id)
        if actor and lineage_restarts >= actor.lineage_restarts:
            self._lifecycle.destroy(actor, causes.out_of_scope(), force=False)
        elif actor is None and not self._table.is_dead(actor_id):
            self._early_reports.add(actor_id)

    def restart_for_lineage(self, actor_id: bytes, lineage_restarts: int) -> None:
        actor = self._table.by_id.get(actor_id)
        if actor and lineage_restarts <= actor.lineage_restarts:
            return  # A repeat.
        if not (actor and actor.out_of_scope and actor.may_restart):
            raise RayStatusError(RayCode.Invalid, "The actor cannot be restarted from lineage.")
        actor.lineage_restarts += 1
        self._lifecycle.restart(actor, "an object that it made has to be made again")

    def mark_preempted(self, actor: Actor) -> None:
        """The loss of its present process is then not counted against `max_restarts`."""
        if not actor.preempted:
            actor.preempted = True
            self._table.save_and_publish(actor, self._table.row(actor), "marked as preempted")

    def mark_preempted_on(self, node_id: bytes) -> Steps:
        for actor in list(self._table.by_node.get(node_id, ())):
            if actor.node_id == node_id:
                self.mark_preempted(actor)
            yield

    def group_evicted(self, group: Group, why: str) -> Steps:
        """Its raylets are about to kill its workers and cancel its leases. We stop their actors
        first, and the launcher holds them until the group returns."""
        for actor in list(self._table.by_group.get(group.id, ())):
            if actor.worker_id:
                self.mark_preempted(actor)
                self._kills.kill(actor, causes.evicted(why), force=True)
                self._lifecycle.process_lost(actor, causes.evicted(why), restartable=True)
            else:
                self._lifecycle.stop_launching(actor)
            yield

    def move(self, actor: Actor, node_id: bytes) -> None:
        """Restart a live actor on another node. The report of its worker's exit does the rest."""
        actor.destination_id = node_id
        self.mark_preempted(actor)
        self._env.counters["actors_moved"] += 1
        note = f"moving to node {node_id.hex()}, asked for by `gcs rebalance`"
        self._env.journal.note(actor.id, note)
        self._kills.kill(actor, causes.moved(node_id), force=False)

    def sweep(self) -> Steps:
        yield from self._early_reports.sweep()
        for owner_id in list(self._table.by_owner):
            is_unknown = (
                not self._destroy_if_orphaned(owner_id) and owner_id not in self._workers.live
            )
            if is_unknown and (owned := self._table.by_owner.get(owner_id)):
                self._workers.suspect(next(reversed(owned)).owner)
            yield
        alive_nodes, live_workers = self._nodes.alive, self._workers.live
        for actor in list(self._table.by_worker.values()):
            yield
            if not actor.worker_id:
                continue
            if actor.node_id not in alive_nodes:
                self._lost_with_node(actor, actor.node_id, self._nodes.death_info(actor.node_id))
            elif actor.worker_id in live_workers:
                continue
            elif worker := self._workers.row(actor.worker_id):
                self.worker_died(worker)
            else:  # It never greeted us, so no routine check covers it.
                address = self._table.row(actor).address
                self._workers.suspect(Worker(address, may_be_driver=False))
        self._lifecycle.retry_waiting_for_nodes()

    def _refuse(self, actor: Actor, row: ActorTableData, refusal: str) -> None:
        """Only the creator of a named actor waits for our answer. Others would hang on an error,
        so their actor is born dead, with the reason."""
        if actor.name:
            raise RayStatusError(RayCode.Invalid, refusal)
        row.death_cause.CopyFrom(causes.unschedulable(refusal))
        row.timestamp = row.end_time = self._env.clock.now_ms()
        self._table.move(actor, DEAD, row, refusal)
        self._table.end_subscriptions(actor)

    def _refusal_of_arguments(self, actor: Actor, spec: TaskSpec) -> str | None:
        if not self._intake.has_quota(job_id := ids.job_of(actor.id)):
            return None  # Measuring the spec would serialize it once more.
        return self._intake.refusal(job_id, None, stored_bytes=spec.ByteSize() - actor.spec_bytes)

    def _load_spec(self, actor: Actor) -> bool:
        if (spec := self._env.store.get(Table.ACTOR_SPECS, actor.id)) is None:
            return False
        actor.spec_bytes = len(spec)
        try:
            actor.uris = package_uris(TaskSpec.FromString(spec).runtime_env_info)
        except DecodeError:
            return False
        return True

    def _warn_of_anonymous_namespace(self, row: ActorTableData) -> None:
        if row.name and _ANONYMOUS_NAMESPACE.fullmatch(row.ray_namespace):
            self._publishers.warn_drivers(
                "detached_actor_anonymous_namespace",
                f"The detached actor {row.name!r} is in an anonymous namespace. Other drivers "
                f'find it only with ray.init(namespace="{row.ray_namespace}").',
                row.job_id,
            )

    def _destroy_if_orphaned(self, owner_id: bytes) -> bool:
        owned = self._table.by_owner.get(owner_id)
        if not owned:
            return False
        if owner_id in self._dead_owners:
            return True
        owner = next(reversed(owned)).owner
        if self._nodes.is_dead(owner.node_id):
            how = f"Its node {owner.node_id.hex()} is gone."
        elif owner_id not in self._workers.live and (worker := self._workers.row(owner_id)):
            how = describe_exit(worker)
        else:
            return False
        self._dead_owners[owner_id] = how
        self._env.resumable.run(self._destroy_orphans(owner_id, how))
        return True

    def _destroy_orphans(self, owner_id: bytes, how: str) -> Steps:
        while owned := self._table.by_owner.get(owner_id):
            for actor in emptying(list(owned)):
                if actor in owned:
                    self._lifecycle.destroy(actor, causes.owner_died(owner_id, how))
                yield
        del self._dead_owners[owner_id]

    def _process_lost(self, actor: Actor, cause: ActorDeathCause, *, restartable: bool) -> None:
        """A raylet kills a dead owner's actors too, and may tell us before their turn."""
        if actor.depends_on_owner and (how := self._dead_owners.get(actor.owner.id)):
            self._lifecycle.destroy(actor, causes.owner_died(actor.owner.id, how))
        else:
            self._lifecycle.process_lost(actor, cause, restartable=restartable)

    def _lost_with_node(self, actor: Actor, node_id: bytes, death: NodeDeathInfo) -> None:
        if death.reason == NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED:
            self.mark_preempted(actor)
        self._process_lost(actor, causes.node_died(node_id, death), restartable=True)

    def worker_died(self, worker: WorkerTableData) -> None:
        worker_id = worker.worker_address.worker_id
        self._destroy_if_orphaned(worker_id)
        if actor := self._table.by_worker.get(worker_id):
            if (node := self._nodes.alive.get(actor.node_id)) and node.drain:
                self.mark_preempted(actor)  # The notice may not have reached it yet.
            self._process_lost(
                actor, causes.worker_died(worker), restartable=causes.allows_restart(worker)
            )

    def node_died(self, node: Node, death: NodeDeathInfo) -> Steps:
        for owner_id in list(self._table.owners_by_node.get(node.id, ())):
            self._destroy_if_orphaned(owner_id)
            yield
        # One that has no process on a preempted node loses nothing: its request goes elsewhere.
        is_preempted = node.drain or death.reason == NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED
        leasing = [] if is_preempted else self._lifecycle.leasing_on(node)
        for actor in emptying([*self._table.by_node.get(node.id, ()), *leasing]):
            if actor.node_id == node.id or (actor.launch and actor.launch.node is node):
                self._lost_with_node(actor, node.id, death)
            yield
        yield from self._lifecycle.redirect_from(node)


def _stop_waiting(actor: Actor, call: Reply) -> None:
    actor.waiters = tuple(waiter for waiter in actor.waiters if waiter is not call)

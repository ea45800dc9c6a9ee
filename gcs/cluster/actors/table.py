"""The actors that are not yet destroyed: their indexes, their rows and their publications."""

from collections import Counter, defaultdict

from gcs.base import ids
from gcs.base.holdings import ACTOR_SPECS, LIVE_ACTORS, RAM, Account
from gcs.base.ledger import ALLOCATOR_ROUNDING, Usage
from gcs.base.sparse import remove_member
from gcs.cluster.actors.record import DEAD, PENDING, RESTARTING, STATE_NAMES, UNREADY, Actor, State
from gcs.cluster.history.tombstones import Tombstones
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.cluster.pubsub.publisher import Publisher
from gcs.cluster.workers.record import Worker
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.ports.transitions import Move
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec
from gcs.protos.pubsub_pb2 import GCS_ACTOR_CHANNEL

_ACTOR_BYTES = 850
_RECORDS = Account(RAM, "actors")
_BORROWED_PREFIX = b"borrowed_refs/"


class ActorTable:
    def __init__(
        self,
        env: Environment,
        publisher: Publisher,
        jobs: Jobs,
        runtime_envs: RuntimeEnvs,
        tombstones: Tombstones,
    ) -> None:
        self._tombstones = tombstones
        self._env = env
        self._publisher = publisher
        self._jobs = jobs
        self._runtime_envs = runtime_envs
        self.by_id: dict[bytes, Actor] = {}
        self.by_name: dict[tuple[str, str], Actor] = {}
        self.by_worker: dict[bytes, Actor] = {}
        self.by_node: dict[bytes, dict[Actor, None]] = {}
        self.by_owner: dict[bytes, dict[Actor, None]] = {}
        self.owners_by_node: dict[bytes, dict[bytes, None]] = {}
        self.by_group: dict[bytes, dict[Actor, None]] = {}
        self.destroyed_by_class: Counter[str] = Counter()
        self._name_bytes = 0
        env.ledger.open("actors", self._usage)
        env.ledger.keep_compact(
            self.by_id, self.by_name, self.by_worker, self.by_owner, self.by_group
        )

    def is_dead(self, actor_id: bytes) -> bool:
        if actor := self.by_id.get(actor_id):
            return actor.state == DEAD
        return self._tombstones.has_ended(Table.ACTORS, actor_id)

    def is_destroyed(self, actor_id: bytes) -> bool:
        """It will never change again. Unlike `is_dead`, this holds for any id of a past job."""
        return (
            actor_id not in self.by_id
            and len(actor_id) == ids.ACTOR
            and (self.is_dead(actor_id) or self._jobs.is_gone(ids.job_of(actor_id)))
        )

    def end_subscriptions(self, actor: Actor) -> None:
        """Ray's clients do not unsubscribe from a dead actor."""
        self._publisher.end_topic(GCS_ACTOR_CHANNEL, actor.id)

    def new_record(self, row: ActorTableData) -> Actor:
        """A record that is not in the table yet. Actors of one owner share its description."""
        siblings = self.by_owner.get(row.owner_address.worker_id)
        if siblings:
            return Actor(row, next(reversed(siblings)).owner)
        return Actor(row, Worker(row.owner_address, may_be_driver=True))

    def add(self, actor: Actor) -> None:
        self.index(actor)
        self._charge([actor], 1)
        self._jobs.actor_added(ids.job_of(actor.id))

    def count_loaded(self) -> None:
        """A start only indexes each actor. Counting a job's actors together is much quicker."""
        by_job = defaultdict[bytes, list[Actor]](list)
        for actor in self.by_id.values():
            by_job[ids.job_of(actor.id)].append(actor)
        for job_id, actors in by_job.items():
            self._charge(actors, 1)
            self._jobs.actors_loaded(job_id, len(actors))

    def remove(self, actor: Actor) -> None:
        del self.by_id[actor.id]
        self._charge([actor], -1)
        if actor.name:
            del self.by_name[actor.name]
            self._name_bytes -= _name_size(actor)
        self._disown(actor)
        remove_member(self.by_group, actor.group_id, actor)
        self._runtime_envs.release(actor.uris)
        self._jobs.actor_removed(ids.job_of(actor.id))
        # Class names are the user's, so they get a cap before they become metric labels.
        known = actor.class_name in self.destroyed_by_class or len(self.destroyed_by_class) < 256
        self.destroyed_by_class[actor.class_name if known else "(other)"] += 1

    def assign_worker(self, actor: Actor, node_id: bytes, worker_id: bytes) -> None:
        actor.node_id, actor.worker_id = node_id, worker_id
        if actor.pending_since is not None:
            waited = self._env.clock.monotonic() - actor.pending_since
            self._env.latencies["actor_placement"].add(waited)
        self.by_worker[worker_id] = actor
        self.by_node.setdefault(node_id, {})[actor] = None

    def unassign_worker(self, actor: Actor) -> None:
        if self.by_worker.get(actor.worker_id) is actor:
            del self.by_worker[actor.worker_id]
        remove_member(self.by_node, actor.node_id, actor)
        actor.node_id = actor.worker_id = b""

    def row(self, actor: Actor) -> ActorTableData:
        return ActorTableData.FromString(self._env.store.get(Table.ACTORS, actor.id) or b"")

    def spec(self, actor: Actor) -> TaskSpec:
        return TaskSpec.FromString(self._env.store.get(Table.ACTOR_SPECS, actor.id) or b"")

    def save_spec(self, actor: Actor, spec: TaskSpec) -> None:
        row = spec.SerializeToString(deterministic=True)
        if row != self._env.store.get(Table.ACTOR_SPECS, actor.id):
            self._env.store.put(Table.ACTOR_SPECS, actor.id, row)
            growth, actor.spec_bytes = len(row) - actor.spec_bytes, len(row)
            self._env.holdings.charge(ids.job_of(actor.id), ACTOR_SPECS, 0, growth)

    def borrowed_refs(self, actor: Actor) -> bytes:
        """As fields of a `CreateActorReply`."""
        return self._env.store.get(Table.META, _BORROWED_PREFIX + actor.id) or b""

    def save_borrowed_refs(self, actor: Actor, fields: bytes) -> None:
        """An owner that asks again, and does not get them, frees objects that the actor holds."""
        self._env.store.put(Table.META, _BORROWED_PREFIX + actor.id, fields)

    def save(self, actor: Actor, row: ActorTableData) -> bytes:
        """Store the row: as history, and without its spec, if the actor has left the table."""
        row.state = actor.state
        row.preempted = actor.preempted
        row.num_restarts = actor.restarts
        row.num_restarts_due_to_node_preemption = actor.preemptions
        row.num_restarts_due_to_lineage_reconstruction = actor.lineage_restarts
        stored = row.SerializeToString()
        if actor.id in self.by_id:
            self._env.store.put(Table.ACTORS, actor.id, stored)
        else:
            self._env.store.put(Table.ACTORS, actor.id, stored, self._env.clock.now_ms())
            self._env.store.delete(Table.ACTOR_SPECS, actor.id)
            self._env.store.delete(Table.META, _BORROWED_PREFIX + actor.id)
        return stored

    def move(self, actor: Actor, target: State, row: ActorTableData, why: str = "") -> None:
        actor.check_move(target)
        if actor.id in self.by_id and (revived := (actor.state == DEAD) - (target == DEAD)):
            self._env.holdings.charge(ids.job_of(actor.id), LIVE_ACTORS, revived)
        move = _kind_of_move(actor, target, row)
        is_pending = target in (PENDING, RESTARTING)
        actor.pending_since = self._env.clock.monotonic() if is_pending else None
        was_unready, actor.state = actor.state == UNREADY, target
        if was_unready and not actor.depends_on_owner:
            self._disown(actor)
        self.save_and_publish(actor, row, why, whole=was_unready)
        if self._env.observe:
            self._env.observe(row, move)

    def save_and_publish(
        self, actor: Actor, row: ActorTableData, why: str = "", *, whole: bool = False
    ) -> None:
        """Store and publish. The first messages are whole: the dashboard starts from them."""
        stored = self.save(actor, row)
        state = STATE_NAMES[actor.state]
        note = f"{state}: {why}" if why else state
        self._env.journal.note(actor.id, note)
        if self._publisher.has_subscribers(GCS_ACTOR_CHANNEL, actor.id):
            self._publisher.publish(GCS_ACTOR_CHANNEL, actor.id, stored if whole else _delta(row))

    def index(self, actor: Actor) -> None:
        self.by_id[actor.id] = actor
        if actor.name:
            self.by_name[actor.name] = actor
            self._name_bytes += _name_size(actor)
        if actor.depends_on_owner:
            if (owned := self.by_owner.get(actor.owner.id)) is None:
                self.owners_by_node.setdefault(actor.owner.node_id, {})[actor.owner.id] = None
                owned = self.by_owner[actor.owner.id] = {}
            owned[actor] = None
        if actor.group_id:
            self.by_group.setdefault(actor.group_id, {})[actor] = None
        if actor.uris:
            self._runtime_envs.hold(actor.uris)

    def _disown(self, actor: Actor) -> None:
        remove_member(self.by_owner, actor.owner.id, actor)
        if actor.owner.id not in self.by_owner:
            remove_member(self.owners_by_node, actor.owner.node_id, actor.owner.id)

    def _usage(self) -> Usage:
        return Usage(len(self.by_id), len(self.by_id) * _ACTOR_BYTES + self._name_bytes)

    def _charge(self, actors: list[Actor], sign: int) -> None:
        """They are of one job."""
        charge, job_id = self._env.holdings.charge, ids.job_of(actors[0].id)
        count = sign * len(actors)
        charge(job_id, _RECORDS, count, count * _ACTOR_BYTES + sign * sum(map(_name_size, actors)))
        charge(job_id, ACTOR_SPECS, count, sign * sum([each.spec_bytes for each in actors]))
        if live := sum([each.state != DEAD for each in actors]):
            charge(job_id, LIVE_ACTORS, sign * live)


def _kind_of_move(actor: Actor, target: State, before: ActorTableData) -> Move:
    if target != RESTARTING:
        return Move.ORDINARY
    if actor.preemptions > before.num_restarts_due_to_node_preemption:
        return Move.RESTART_AFTER_PREEMPTION
    return Move.RESTART_FOR_LINEAGE if actor.state == DEAD else Move.ORDINARY


def _name_size(actor: Actor) -> int:
    return 220 + int(sum(map(len, actor.name)) * ALLOCATOR_ROUNDING) if actor.name else 0


def _delta(row: ActorTableData) -> bytes:
    return ActorTableData(
        state=row.state,
        address=row.address,
        death_cause=row.death_cause if row.HasField("death_cause") else None,
        max_restarts=row.max_restarts,
        num_restarts=row.num_restarts,
        num_restarts_due_to_node_preemption=row.num_restarts_due_to_node_preemption,
        preempted=row.preempted,
        timestamp=row.timestamp,
        start_time=row.start_time,
        end_time=row.end_time,
        pid=row.pid,
        repr_name=row.repr_name,
        name=row.name,
        ray_namespace=row.ray_namespace,
    ).SerializeToString()

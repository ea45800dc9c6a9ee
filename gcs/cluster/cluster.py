"""Builds the cluster's parts and connects them. The server and the simulation both start here."""

from functools import partial

from gcs.base import ids
from gcs.base.json_types import Json
from gcs.cluster.actors.actors import Actors
from gcs.cluster.actors.kills import Kills
from gcs.cluster.actors.lease_queue import LeaseQueue
from gcs.cluster.actors.lifecycle import Lifecycle
from gcs.cluster.actors.record import Launch
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.autoscaler.demand import GroupDemand
from gcs.cluster.autoscaler.loads import Loads
from gcs.cluster.autoscaler.reports import AutoscalerReports
from gcs.cluster.groups.groups import Groups
from gcs.cluster.groups.record import Group
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.history.retention import Retention
from gcs.cluster.history.tombstones import Tombstones
from gcs.cluster.inventory import Inventory
from gcs.cluster.jobs.jobs import Jobs
from gcs.cluster.jobs.namespaces import stored_namespace, sweep_namespaces
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.owners import KvOwners
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.cluster.kv.unused_packages import UnusedPackages
from gcs.cluster.membership import Membership
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.nodes.syncer import Syncer
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.pubsub.subscribers import Subscriber
from gcs.cluster.quotas.gate import ResourceGate
from gcs.cluster.quotas.intake import Intake
from gcs.cluster.quotas.quotas import Quotas
from gcs.cluster.reconciliation import Reconciler
from gcs.cluster.removals import Removals
from gcs.cluster.resync import resync
from gcs.cluster.rows import RowLoader
from gcs.cluster.sweeper import Sweeper, Sweeps
from gcs.cluster.tasks.archive import TaskArchive
from gcs.cluster.tasks.buffer import TaskEventBuffer
from gcs.cluster.tasks.checkpoint import TaskCheckpoint
from gcs.cluster.tasks.endings import TaskEndings
from gcs.cluster.tasks.long_tasks import LongTasks
from gcs.cluster.usage_tags import UsageTags
from gcs.cluster.workers.lost_workers import LostWorkers
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment
from gcs.ports.keys import CLUSTER_ID_KEY
from gcs.ports.store import Table


class Cluster:
    """Only the code that wires the server knows this class. Everything else is handed parts."""

    def __init__(self, env: Environment) -> None:
        """Each part comes after those that it uses. Four events travel the other way; they are
        the last four methods."""
        self._env = env
        self._loader = RowLoader(env)
        self.id = b""

        env.holdings.find_namespaces_with(partial(stored_namespace, env.store))
        self.quotas = quotas = Quotas(env)
        self.intake = intake = Intake(env, quotas)
        self.gate = gate = ResourceGate(env, quotas)
        self.kv_owners = KvOwners(env)
        unused = UnusedPackages(env)
        self.kv = kv = KeyValues(env.store, self.kv_owners, unused)
        self.runtime_envs = runtime_envs = RuntimeEnvs(env, kv, self.kv_owners, unused)
        self.publishers = publishers = Publishers(env, self._subscriber_lost_messages)

        self.nodes = nodes = Nodes(env, publishers)
        self.view = view = ResourceView(env, self._view_changed)
        self.syncer = Syncer(env, nodes, view.apply_report)
        self.workers = workers = Workers(env, publishers, nodes)
        self.jobs = jobs = Jobs(env, publishers, kv, runtime_envs)

        self._tombstones = tombstones = Tombstones(env.store)
        self._retention = Retention(env, jobs, tombstones, runtime_envs)
        self.task_archive = TaskArchive(env)
        checkpoint = TaskCheckpoint(env)
        self.tasks = TaskEventBuffer(env, self.task_archive, checkpoint, jobs.is_finished)
        self._long_tasks = LongTasks(env, self.tasks, checkpoint, jobs, workers)
        self._task_endings = TaskEndings(env, self.tasks, jobs, workers)

        self.group_table = groups = GroupTable(env, tombstones, self._group_placed_or_removed)
        self.actor_table = actors = ActorTable(
            env, publishers.control, jobs, runtime_envs, tombstones
        )
        leases, kills = LeaseQueue[Launch](env.ledger, self.syncer.note_work_on), Kills(env, nodes)
        self._lifecycle = lifecycle = Lifecycle(
            env, actors, groups, nodes, workers, leases, kills, gate, self._actor_process_ended
        )
        self.actors = Actors(
            env, publishers, actors, lifecycle, kills, nodes, workers, intake, gate
        )
        self.group_scheduler = scheduler = GroupScheduler(
            env, groups, nodes, view, publishers.warn_drivers, self.actors.group_evicted
        )
        self.groups = Groups(
            env, groups, scheduler, nodes, view, jobs, intake, gate, actors.is_dead
        )

        self.loads = Loads(env, nodes, leases.unsent_demand, self.syncer.note_work_on)
        self.group_demand = GroupDemand(
            groups, scheduler, env.ray.max_placement_group_load_report_size
        )
        self.autoscaler = AutoscalerReports(env, publishers, kv, nodes, self.loads)

        self._reconciler = Reconciler(env, nodes, view, actors)
        self.membership = Membership(
            env,
            publishers,
            nodes,
            view,
            self.syncer,
            self.loads,
            self._reconciler,
            workers,
            jobs,
            self.groups,
            scheduler,
            self.actors,
            lifecycle,
            kills,
            self._task_endings,
        )
        self._lost_workers = LostWorkers(
            env, publishers, nodes, workers, self.membership.worker_died
        )
        self.inventory = inventory = Inventory(env.holdings, actors, groups, self.kv_owners)
        self.removals = Removals(
            env, inventory, publishers, jobs, kv, runtime_envs, self.groups, actors, lifecycle
        )
        self._sweeper = Sweeper(env, self._owner_sweeps(), self._other_sweeps())

    def load(self) -> None:
        """Read the store, which is empty on a first start. It writes nothing and calls nobody."""
        self._load_id()
        for part in (self.publishers, self.nodes, self.workers, self.jobs, self.runtime_envs):
            part.load(self._loader)
        for node in self.nodes.alive.values():
            self.view.add_node(node)
        self.actors.load(self._loader)
        self.groups.load(self._loader)
        self.quotas.load(self._loader)
        self.kv_owners.load()

    def resume(self) -> None:
        """Act on what was loaded: repair it, and take up the work that it calls for."""
        self._loader.repair()
        self._env.store.insert(Table.KV, CLUSTER_ID_KEY, self.id)
        self._env.resumable.run(self.kv_owners.reconcile())
        for part in (
            self.publishers,
            self.nodes,
            self.jobs,
            self.runtime_envs,
            self.actors,
            self.groups,
            self._reconciler,
            self.membership,
            self.workers,
            self.autoscaler,
            self._long_tasks,
        ):
            part.resume()
        self._sweeper.start()

    def apply_settings(self) -> None:
        """They have changed. Everything else reads them as it goes."""
        self.publishers.apply_settings()
        self.tasks.apply_settings()
        self.view.layout_changed()  # So that each waiting group is tried again.
        self._retention.sweep()

    def expire_history(self) -> None:
        self._retention.sweep()

    def status(self) -> Json:
        parts = (self._reconciler, self.group_scheduler, self._lifecycle, self._lost_workers)
        queues = [part.queue for part in parts]
        return {
            "queues": {queue.name: queue.status() for queue in queues},
            "drops": self.publishers.drops() | self.tasks.drops(),
            "counters": dict(self._env.counters),
        }

    def _load_id(self) -> None:
        stored = self._env.store.get(Table.KV, CLUSTER_ID_KEY)
        if stored is not None and len(stored) != ids.CLUSTER:
            self._loader.note_bad(Table.KV, CLUSTER_ID_KEY, "it is not a cluster id")
            stored = None
        self.id = stored or self._env.random_bytes(ids.CLUSTER)

    def _owner_sweeps(self) -> Sweeps:
        """Owners come before what they own, so one round ends a whole chain."""
        return {
            "members": self.membership.sweep,
            "actors": self.actors.sweep,
            "jobs": self.jobs.sweep,
            "groups": self.groups.sweep,
        }

    def _other_sweeps(self) -> Sweeps:
        return {
            "subscribers": lambda: self.publishers.sweep(self.membership.is_alive),
            "lost workers": self._lost_workers.sweep,
            "streams": self.syncer.sweep,
            "bundles": self.view.sweep,
            "tasks": self._task_endings.sweep,
            "usage tags": UsageTags(self._env, self.kv, self.tasks).save,
            "packages": self.runtime_envs.sweep,
            "history": self._retention.sweep,
            "tombstones": lambda: self._tombstones.sweep(self.jobs.is_gone),
            "clients": lambda: self._env.clients.sweep(self.jobs.is_live),
            "KV owners": lambda: self.kv_owners.sweep(self.jobs.is_live),
            "namespaces": lambda: sweep_namespaces(self._env),
            "quotas": lambda: self.quotas.sweep(self.jobs.is_gone),
        }

    def _subscriber_lost_messages(self, subscriber: Subscriber) -> None:
        resync(self._env, self.nodes, self.workers, subscriber)

    def _view_changed(self) -> None:
        self.group_scheduler.request_pass()

    def _group_placed_or_removed(self, group: Group) -> None:
        self._lifecycle.group_placed_or_removed(group)

    def _actor_process_ended(self, actor_id: bytes) -> None:
        self.groups.creator_ended(actor_id)

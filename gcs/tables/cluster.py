"""All tables and schedulers, wired together. The server and the simulation both start here."""

from collections.abc import Callable

from gcs import ids
from gcs.errors import blame
from gcs.scheduling.reconciliation import Reconciler
from gcs.scheduling.resource_view import ResourceView
from gcs.tables import rows
from gcs.tables.actors.actors import Actors
from gcs.tables.actors.lifecycle import Lifecycle
from gcs.tables.actors.table import ActorTable
from gcs.tables.autoscaler.loads import Loads
from gcs.tables.autoscaler.reports import AUTOSCALER_NAMESPACE, AutoscalerReports
from gcs.tables.groups.groups import Groups
from gcs.tables.jobs import Jobs
from gcs.tables.kv import KeyValues, flat_key
from gcs.tables.lost_workers import LostWorkers
from gcs.tables.membership import Membership
from gcs.tables.nodes import Nodes
from gcs.tables.ports import Environment, Table
from gcs.tables.pubsub.publishers import Publishers
from gcs.tables.resumable import Steps
from gcs.tables.resync import resync_after_loss
from gcs.tables.retention import Retention
from gcs.tables.runtime_envs import RuntimeEnvs
from gcs.tables.syncer import Syncer
from gcs.tables.tasks.buffer import TaskEventBuffer
from gcs.tables.tasks.endings import TaskEndings
from gcs.tables.tombstones import Tombstones
from gcs.tables.usage import UsageTags
from gcs.tables.workers import Workers

_CLUSTER_ID_KEY = flat_key(b"cluster", b"ray_cluster_id")

Sweep = Callable[[], Steps | None]


class Cluster:
    def __init__(self, env: Environment) -> None:
        self.env = env
        self.kv = KeyValues(env.store)
        self._tombstones = tombstones = Tombstones(env.store)
        self.publishers = publishers = Publishers(env)
        self.nodes = nodes = Nodes(env, publishers)
        self.view = view = ResourceView(env)
        self.syncer = Syncer(env, nodes, view.apply_report)
        self.runtime_envs = RuntimeEnvs(env, self.kv)
        self.jobs = jobs = Jobs(env, publishers, self.kv, self.runtime_envs)
        self.workers = workers = Workers(env, publishers, nodes)
        resync_after_loss(env, publishers.control, nodes, workers)
        actor_table = ActorTable(env, publishers.control, jobs, self.runtime_envs, tombstones)
        self.groups = Groups(env, publishers, nodes, view, jobs, actor_table, tombstones)
        lifecycle = Lifecycle(env, actor_table, self.groups.table, nodes, workers)
        lifecycle.on_process_end.append(self.groups.creator_ended)
        self.actors = Actors(env, publishers, actor_table, lifecycle, nodes, workers)
        self.groups.scheduler.preemptor.on_evict.append(self.actors.group_evicted)
        self.tasks = TaskEventBuffer(env)
        self.loads = Loads(env, nodes, lifecycle.launcher.leases.unsent_demand)
        self.autoscaler = AutoscalerReports(env, publishers, self.kv, nodes, self.loads)
        self.retention = Retention(env, jobs, tombstones)
        self._task_endings = TaskEndings(env, self.tasks, jobs, workers)
        self._usage_tags = UsageTags(env, self.kv, self.tasks)
        self._reconciler = Reconciler(env, nodes, view, actor_table)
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
            self.actors,
            lifecycle.launcher,
            self._task_endings,
        )
        self.lost_workers = LostWorkers(
            env, publishers, nodes, workers, self.membership.worker_died
        )
        self.queues = (
            self._reconciler.queue,
            self.groups.scheduler.queue,
            lifecycle.queue,
            self.lost_workers.queue,
        )
        self.id = self._load_id()
        env.ledger.open("journal", env.journal.usage)

    def start(self) -> None:
        """Resume from the store, which is empty on a first start."""
        for publisher in self.publishers.both:
            publisher.subscribers.restore()
        for table in (self.nodes, self.workers, self.jobs, self.runtime_envs):
            table.restore()
        for node in self.nodes.alive.values():
            self.view.add_node(node)
        self.actors.restore()
        self.groups.restore()
        self._reconciler.resume()
        self.membership.resume()
        self.workers.resume()
        enabled = b"%d" % self.env.ray.enable_autoscaler_v2
        self.kv.put(AUTOSCALER_NAMESPACE, b"__autoscaler_v2_enabled", enabled)
        self.env.resumable.run(self._sweep(self._owner_sweeps()))

    def _load_id(self) -> bytes:
        stored = self.env.store.get(Table.KV, _CLUSTER_ID_KEY)
        if stored is not None and len(stored) == ids.CLUSTER:
            return stored
        if stored is not None:
            rows.set_aside(self.env, Table.KV, _CLUSTER_ID_KEY, stored, "it is not a cluster id")
        cluster_id = self.env.random_bytes(ids.CLUSTER)
        self.env.store.put(Table.KV, _CLUSTER_ID_KEY, cluster_id)
        return cluster_id

    def _owner_sweeps(self) -> dict[str, Sweep]:
        """Owners come before what they own, so one round settles a whole chain."""
        return {
            "members": self.membership.sweep,
            "actors": self.actors.sweep,
            "jobs": self.jobs.sweep,
            "groups": self.groups.sweep,
        }

    def _sweep_everything(self) -> None:
        """Let go of whatever has outlived its owner, whether or not we saw the owner end."""
        others: dict[str, Sweep] = {
            "subscribers": lambda: self.publishers.sweep(self._is_alive),
            "lost workers": self.lost_workers.sweep,
            "streams": self.syncer.sweep,
            "bundles": self.view.sweep,
            "tasks": self._task_endings.sweep,
            "usage tags": self._usage_tags.save,
            "history": self.retention.sweep,
            "tombstones": lambda: self._tombstones.sweep(self.jobs.is_gone),
        }
        self.env.resumable.run(self._sweep(self._owner_sweeps() | others))

    def _sweep(self, sweeps: dict[str, Sweep]) -> Steps:
        for name, sweep in sweeps.items():
            if (subject := f"sweep of {name}") in self.env.quarantined:
                continue
            try:
                yield from sweep() or ()
            except Exception as error:
                blame(error, subject)
                raise
        self.env.clock.call_later(self.env.settings.sweep_interval, self._sweep_everything)

    def _is_alive(self, owner_id: bytes) -> bool | None:
        if owner_id in self.nodes.alive:
            return True
        return False if self.nodes.is_dead(owner_id) else self.workers.is_alive(owner_id)

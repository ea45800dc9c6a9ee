"""All tables and schedulers, wired together. The server and the simulation both start here."""

from collections.abc import Callable

from gcs import ids
from gcs.scheduling.reconciliation import Reconciler
from gcs.scheduling.resource_view import ResourceView
from gcs.tables import rows
from gcs.tables.actors.actors import Actors
from gcs.tables.actors.lifecycle import Lifecycle
from gcs.tables.actors.table import ActorTable
from gcs.tables.autoscaler.loads import Loads
from gcs.tables.autoscaler.reports import AUTOSCALER_NAMESPACE, AutoscalerReports
from gcs.tables.groups.groups import Groups
from gcs.tables.health import watch_health
from gcs.tables.jobs import Jobs
from gcs.tables.kv import KeyValues, flat_key
from gcs.tables.lost_workers import LostWorkers
from gcs.tables.nodes import Nodes
from gcs.tables.ports import Environment, Table
from gcs.tables.pubsub.publishers import Publishers
from gcs.tables.resync import resync_after_loss
from gcs.tables.retention import Retention
from gcs.tables.runtime_envs import RuntimeEnvs
from gcs.tables.syncer import Syncer
from gcs.tables.tasks.buffer import TaskEventBuffer
from gcs.tables.tasks.endings import TaskEndings
from gcs.tables.usage import UsageTags
from gcs.tables.workers import Workers

_CLUSTER_ID_KEY = flat_key(b"cluster", b"ray_cluster_id")


class Cluster:
    def __init__(self, env: Environment) -> None:
        # Tables hear of a node's death in the order in which they are built here. The view must
        # hear first, and groups before the actors that run in them.
        self.env = env
        self.kv = KeyValues(env.store)
        self.publishers = publishers = Publishers(env)
        self.nodes = nodes = Nodes(env, publishers)
        self.view = ResourceView(env, nodes)
        self.syncer = Syncer(env, nodes, self.view.apply_report)
        self.runtime_envs = RuntimeEnvs(env, self.kv)
        self.jobs = Jobs(env, publishers, self.kv, self.runtime_envs, nodes)
        self.workers = workers = Workers(env, publishers, nodes)
        resync_after_loss(env, publishers.control, nodes, workers)
        self.lost_workers = LostWorkers(env, publishers, nodes, workers)
        actor_table = ActorTable(env, publishers.control, self.jobs, self.runtime_envs)
        self.groups = Groups(env, publishers, nodes, self.view, self.jobs, actor_table)
        lifecycle = Lifecycle(
            env, actor_table, self.groups.table, nodes, workers, self.lost_workers
        )
        lifecycle.on_process_end.append(self.groups.creator_ended)
        self.actors = Actors(
            env, publishers, actor_table, lifecycle, nodes, workers, self.lost_workers
        )
        self.groups.scheduler.preemptor.on_evict.append(self.actors.group_evicted)
        self.tasks = TaskEventBuffer(env)
        self.loads = Loads(env, nodes)
        self.autoscaler = AutoscalerReports(env, publishers, self.kv, nodes, self.loads)
        self.retention = Retention(env)
        self._task_endings = TaskEndings(env, self.tasks, self.jobs, workers)
        self._usage_tags = UsageTags(env, self.kv, self.tasks)
        self._reconciler = Reconciler(env, nodes, self.view, actor_table)
        self.queues = (
            self._reconciler.queue,
            self.groups.scheduler.queue,
            lifecycle.queue,
            self.lost_workers.queue,
        )
        self.id = self._load_id()
        watch_health(env, nodes)
        env.ledger.open("journal", env.journal.usage)

    def start(self) -> None:
        """Resume from the store, which is empty on a first start."""
        for publisher in self.publishers.both:
            publisher.subscribers.restore()
        for table in (self.nodes, self.workers, self.jobs, self.runtime_envs):
            table.restore()
        self.actors.restore()
        self.groups.restore()
        self._reconciler.start()
        nodes_queue, groups_queue, actors_queue, _ = self.queues
        groups_queue.wait_for(nodes_queue)
        actors_queue.wait_for(groups_queue)
        enabled = b"%d" % self.env.ray.enable_autoscaler_v2
        self.kv.put(AUTOSCALER_NAMESPACE, b"__autoscaler_v2_enabled", enabled)
        for step in self._owner_sweeps():
            step()
        self.env.clock.call_later(self.env.settings.sweep_interval, self._sweep)

    def _load_id(self) -> bytes:
        stored = self.env.store.get(Table.KV, _CLUSTER_ID_KEY)
        if stored is not None and len(stored) == ids.CLUSTER:
            return stored
        if stored is not None:
            rows.set_aside(self.env, Table.KV, _CLUSTER_ID_KEY, stored, "it is not a cluster id")
        cluster_id = self.env.random_bytes(ids.CLUSTER)
        self.env.store.put(Table.KV, _CLUSTER_ID_KEY, cluster_id)
        return cluster_id

    def _owner_sweeps(self) -> list[Callable[[], object]]:
        """Owners come before what they own, so one round settles a whole chain."""
        return [
            self.workers.sweep,
            lambda: self.jobs.sweep(self.workers.is_dead),
            self.actors.sweep,
            self.groups.sweep,
        ]

    def _sweep(self) -> None:
        """Let go of whatever has outlived its owner, whether or not we saw the owner end."""
        self.env.clock.call_later(self.env.settings.sweep_interval, self._sweep)
        for step in (
            *self._owner_sweeps(),
            self._sweep_subscribers,
            self.lost_workers.sweep,
            self.syncer.sweep,
            self.view.sweep,
            self._task_endings.sweep,
            self._usage_tags.save,
            self.retention.sweep,
        ):
            self.env.clock.call_later(0, step)  # Apart, so that one's failure stops no other.

    def _sweep_subscribers(self) -> None:
        for publisher in self.publishers.both:
            publisher.sweep(self._is_alive)

    def _is_alive(self, owner_id: bytes) -> bool | None:
        if owner_id in self.nodes.alive:
            return True
        return False if self.nodes.is_dead(owner_id) else self.workers.is_alive(owner_id)

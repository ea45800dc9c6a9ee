"""Builds the diagnostics, and hands each the parts that it looks at.

What only an operator needs is imported on use, since every import stays in memory.
"""

import asyncio
from typing import TYPE_CHECKING

from gcs.base.json_types import Json
from gcs.cluster.cluster import Cluster
from gcs.diagnostics.agent_metrics import AgentExporter
from gcs.diagnostics.memory_report import MemoryReport
from gcs.diagnostics.ray_metrics import RayMetrics
from gcs.diagnostics.reports import Reports
from gcs.diagnostics.sampler import Sampler
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.status import StatusReport
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.server.configuration import Configuration
from gcs.services.admin import AdminService
from gcs.storage.storage import Storage
from gcs.transport.dispatch import Dispatcher
from gcs.transport.methods import Routes
from gcs.transport.peers import GrpcPeers

if TYPE_CHECKING:
    from gcs.diagnostics.profiling.tracking import Capture


class Monitoring:
    def __init__(
        self,
        env: Environment,
        config: Configuration,
        cluster: Cluster,
        storage: Storage,
        governor: Governor,
        allocator_name: str,
        dispatcher: Dispatcher,
        peers: GrpcPeers,
        capture_from_start: "Capture | None",
    ) -> None:
        self._env = env
        self._cluster = cluster
        self._dispatcher = dispatcher
        self._peers = peers
        flags, settings, ledger = config.flags, env.settings, env.ledger
        self._sampler = sampler = Sampler(env.clock, ledger, governor, storage, storage.store)
        status = StatusReport(
            config.started_at,
            ledger,
            governor,
            allocator_name,
            sampler,
            storage,
            dispatcher,
            peers,
            cluster.status,
        )
        memory = MemoryReport(ledger, storage.store, cluster.jobs, sampler, status)
        self._reports = Reports(flags.log_dir, settings, governor, status, memory)
        self._admin = AdminService(
            env.clock, governor, status, memory, self._waits, self._explain, capture_from_start
        )
        metrics = RayMetrics(
            env.counters, cluster.jobs, cluster.actor_table, cluster.group_table, cluster.tasks
        )
        self._exporter = AgentExporter(env, cluster.nodes, flags, metrics, governor)
        if settings.metrics_port:
            from gcs.diagnostics.metrics_endpoint import MetricsEndpoint

            self._endpoint = MetricsEndpoint(
                settings.metrics_host, settings.metrics_port, status, sampler.lag
            )

    def routes(self) -> Routes:
        return self._admin.routes()

    def start(self) -> None:
        # Once the start is over, so that the first sample is of a server at rest.
        loop = asyncio.get_running_loop()
        loop.call_soon(self._sampler.start)
        loop.call_soon(self._reports.start)
        if self._env.ray.enable_metrics_collection:
            self._exporter.schedule()

    def tick(self, lag: float) -> None:
        self._sampler.tick(lag)
        self._reports.tick(lag)

    def near_budget(self) -> None:
        self._reports.near_budget()

    def _waits(self, top: int) -> Scan:
        from gcs.diagnostics.waits import Waits

        cluster = self._cluster
        waits = Waits(
            self._dispatcher,
            self._peers,
            cluster.publishers,
            cluster.nodes,
            cluster.syncer,
            cluster.workers,
            cluster.jobs,
            cluster.actor_table,
            cluster.group_table,
        )
        yield
        return (yield from waits.describe(top))

    def _explain(self, subject: str) -> Json:
        from gcs.diagnostics.why.lookup import Explainer

        cluster = self._cluster
        return Explainer(
            self._env,
            cluster.nodes,
            cluster.view,
            cluster.actor_table,
            cluster.group_table,
            cluster.group_scheduler,
        ).explain(subject)

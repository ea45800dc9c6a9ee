"""Builds the diagnostics, and hands each the parts that it looks at.

What only an operator needs is imported on use, since every import stays in memory.
"""

import asyncio
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from gcs.base.errors import StartupError
from gcs.base.json_types import Json
from gcs.base.latency import Latency
from gcs.cluster.cluster import Cluster
from gcs.diagnostics.agent_metrics import AgentExporter
from gcs.diagnostics.head_agent import HeadAgent
from gcs.diagnostics.holders import HolderReport
from gcs.diagnostics.memory_report import MemoryReport
from gcs.diagnostics.ray_call_metrics import RayCallMetrics
from gcs.diagnostics.ray_metrics import RayMetrics
from gcs.diagnostics.recorder import Recorder
from gcs.diagnostics.reports import Reports
from gcs.diagnostics.sampler import Sampler
from gcs.diagnostics.scans import Scan
from gcs.diagnostics.status import StatusReport
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.server.configuration import Configuration
from gcs.server.exports import Exports
from gcs.server.supervisor import LAST_EXIT_VARIABLE
from gcs.services.admin import AdminService
from gcs.services.leadership import Leadership
from gcs.storage.ending import take_ending
from gcs.storage.storage import Storage
from gcs.transport.dispatch import Dispatcher
from gcs.transport.methods import Routes
from gcs.transport.peers import GrpcPeers

if TYPE_CHECKING:
    from gcs.diagnostics.metrics_endpoint import MetricsEndpoint
    from gcs.diagnostics.profiling.tracking import Capture

log = logging.getLogger(__name__)


def open_metrics_endpoint(
    config: Configuration,
    status: Callable[[], Json],
    lag: Latency | None,
    is_leader: Callable[[], bool],
) -> "MetricsEndpoint | None":
    settings = config.settings.in_force
    if not settings.metrics_port:
        return None
    from gcs.diagnostics.metrics_endpoint import MetricsEndpoint

    try:
        return MetricsEndpoint(settings.metrics_host, settings.metrics_port, status, lag, is_leader)
    except StartupError as error:
        if not config.settings.has_changed("metrics_host", "metrics_port"):
            raise
        log.warning("%s", error)  # Only a server that runs can unset that change.
        return None


def _with_drops(status: Json, drops: dict[str, int]) -> Json:
    return status | {"drops": status["drops"] | drops}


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
        leadership: Leadership | None,
        capture_from_start: "Capture | None",
    ) -> None:
        self._env = env
        self._cluster = cluster
        self._dispatcher = dispatcher
        self._peers = peers
        flags, settings, ledger = config.flags, env.settings, env.ledger
        self._sampler = sampler = Sampler(env.clock, ledger, governor, storage, storage.store)
        owners = HolderReport(ledger, cluster.quotas)
        self._recorder = recorder = Recorder(env, governor, owners, storage.disk_bytes)
        self._folder = config.location.folder
        agent = HeadAgent(cluster.nodes, flags.metrics_agent_port)
        self._exports = exports = Exports(env, flags, agent)
        status = StatusReport(
            config.started_at,
            ledger,
            governor,
            allocator_name,
            sampler,
            storage,
            dispatcher,
            peers,
            lambda: (
                _with_drops(cluster.status(), exports.drops())
                | owners.status()
                | recorder.status()
                | {"leadership": leadership and leadership.status()}
            ),
        )
        memory = MemoryReport(ledger, storage.store, cluster.jobs, sampler, status, owners)
        self._reports = Reports(flags.log_dir, settings, governor, status, memory)
        self._admin = AdminService(
            env.clock, governor, status, memory, self._waits, self._explain, capture_from_start
        )
        tables = RayMetrics(
            env, cluster.jobs, cluster.actor_table, cluster.group_table, cluster.tasks
        )
        calls = RayCallMetrics(env.latencies, dispatcher, peers, storage.committer)
        sources = (tables.collect, calls.collect, exports.metrics)
        self._exporter = AgentExporter(env, agent, flags, sources, governor)
        self._endpoint = open_metrics_endpoint(
            config,
            lambda: status.describe(buckets=True),
            sampler.lag,
            lambda: leadership is None or leadership.is_leader,
        )

    def routes(self) -> Routes:
        return self._admin.routes()

    def start(self) -> None:
        self._recorder.note_start(take_ending(self._folder), os.environ.get(LAST_EXIT_VARIABLE))
        # Once the start is over, so that the first sample is of a server at rest.
        loop = asyncio.get_running_loop()
        loop.call_soon(self._sampler.start)
        loop.call_soon(self._reports.start)
        loop.call_soon(self._recorder.save)
        self._exports.start()
        if self._env.ray.enable_metrics_collection:
            self._exporter.schedule()

    def tick(self, lag: float) -> None:
        self._sampler.tick(lag)
        self._reports.tick(lag)
        self._recorder.tick(lag)

    def record(self) -> None:
        self._recorder.save()

    def near_budget(self) -> None:
        self._reports.near_budget()
        asyncio.get_running_loop().call_soon(self._recorder.save_early)

    def _waits(self, top: int) -> Scan:
        from gcs.diagnostics.waits import Waits

        cluster = self._cluster
        waits = Waits(
            self._env.ray.profile,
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

    def _explain(self, subject: str) -> Scan:
        from gcs.server.explaining import build_explainer

        return build_explainer(self._env, self._cluster).explain(subject)

"""Pushes our metrics to the head node's metrics agent, as Ray's own server does."""

import logging
from collections.abc import Iterator
from functools import partial

from gcs.base import ids
from gcs.base.log import logging_failure
from gcs.cluster.nodes.nodes import Nodes
from gcs.diagnostics.ray_metrics import Labels, Metric, RayMetrics
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.protos import otlp_pb2 as pb
from gcs.settings.ray_flags import RayFlags

log = logging.getLogger(__name__)

_EXPORT = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"
_TIMEOUT_SECONDS = 30.0
_SHORTEST_PERIOD_SECONDS = 0.1
_FAILURES_BEFORE_WARNING = 5  # The agent starts a few seconds after its node.

_Values = dict[str, dict[Labels, int]]


class AgentExporter:
    """One export is under way at a time, so an agent that hangs costs one call."""

    def __init__(
        self,
        env: Environment,
        nodes: Nodes,
        flags: RayFlags,
        cluster_metrics: RayMetrics,
        governor: Governor,
    ) -> None:
        self._env = env
        self._nodes = nodes
        self._flags = flags
        self._cluster_metrics = cluster_metrics
        self._governor = governor
        self._common_labels = (
            ("Component", "gcs_server"),
            ("NodeAddress", flags.node_ip_address),
            ("SessionName", flags.session_name),
            ("Version", env.ray.version),
            ("WorkerId", ""),
        )
        self._delivered: _Values = {}
        self._under_way = False
        self._failures = 0

    def schedule(self) -> None:
        period = max(_SHORTEST_PERIOD_SECONDS, self._env.ray.metrics_report_interval_ms / 1000)
        self._env.clock.call_later(period, self._export)

    @logging_failure("export the metrics")
    def _export(self) -> None:
        self.schedule()
        if self._under_way or (address := self._agent_address()) is None:
            return
        metrics = list(self._collect())
        request = pb.ExportMetricsServiceRequest()
        request.resource_metrics.add().scope_metrics.add(metrics=map(self._encode, metrics))
        done = partial(self._answered, address, {each.name: each.values for each in metrics})
        self._env.peers.call(
            address, _EXPORT, request.SerializeToString(), done, CallKind.PROBE, _TIMEOUT_SECONDS
        )
        self._under_way = True

    def _collect(self) -> Iterator[Metric]:
        yield from self._cluster_metrics.collect()
        governor, accounts = self._governor, self._env.ledger.usage()
        yield Metric("lean_gcs_resident_bytes", "Resident memory of the GCS.", {(): governor.rss})
        yield Metric("lean_gcs_budget_bytes", "Memory budget of the GCS.", {(): governor.budget})
        yield Metric(
            "lean_gcs_account_bytes",
            "Memory that each table and buffer of the GCS holds.",
            {(("Account", name),): usage.bytes for name, usage in accounts.items()},
        )

    def _agent_address(self) -> str | None:
        head = next((node for node in self._nodes.alive.values() if node.is_head), None)
        if head is None:
            return None
        port = head.info().metrics_agent_port or self._flags.metrics_agent_port
        return ids.endpoint(head.ip, port) if port > 0 else None

    def _encode(self, metric: Metric) -> pb.Metric:
        message = pb.Metric(name=metric.name, description=metric.description)
        before = self._delivered.get(metric.name, {})
        if metric.is_counter:
            message.sum.is_monotonic = True
            message.sum.aggregation_temporality = pb.AGGREGATION_TEMPORALITY_DELTA
            points = message.sum.data_points
            values = {labels: now - before.get(labels, 0) for labels, now in metric.values.items()}
        else:
            # The agent repeats a gauge's last value for a while, so one that has gone needs a 0.
            message.gauge.SetInParent()
            points = message.gauge.data_points
            values = dict.fromkeys(before, 0) | metric.values
        now_ns = self._env.clock.now_ms() * 1_000_000
        for labels, value in values.items():
            point = points.add(time_unix_nano=now_ns, as_double=value)
            for key, text in labels + self._common_labels:
                point.attributes.add(key=key).value.string_value = text
        return message

    def _answered(self, address: str, values: _Values, reply: PeerReply) -> None:
        self._under_way = False
        if reply.ok:
            self._delivered, self._failures = values, 0
            return
        self._failures += 1
        if self._failures == _FAILURES_BEFORE_WARNING:
            log.warning("Ray's metrics agent at %s takes no metrics: %s", address, reply.details)

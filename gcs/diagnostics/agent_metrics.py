"""Pushes our metrics to the head node's metrics agent, as Ray's own server does."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from gcs.base.log import logging_failure
from gcs.diagnostics.head_agent import HeadAgent
from gcs.diagnostics.ray_metrics import Histogram, Labels, Metric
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

_Totals = dict[str, Mapping[Labels, Any]]
"""By metric: each series' value, or its counts by bucket."""


class AgentExporter:
    """One export is under way at a time, so an agent that hangs costs one call."""

    def __init__(
        self,
        env: Environment,
        agent: HeadAgent,
        flags: RayFlags,
        sources: Iterable[Callable[[], Iterable[Metric | Histogram]]],
        governor: Governor,
    ) -> None:
        self._env = env
        self._agent = agent
        self._sources = sources
        self._governor = governor
        self._common_labels = (
            ("Component", "gcs_server"),
            ("NodeAddress", flags.node_ip_address),
            ("SessionName", flags.session_name),
            ("Version", env.ray.version),
            ("WorkerId", ""),
        )
        self._delivered: _Totals = {}
        self._under_way = False
        self._failures = 0

    def schedule(self) -> None:
        period = max(_SHORTEST_PERIOD_SECONDS, self._env.ray.metrics_report_interval_ms / 1000)
        self._env.clock.call_later(period, self._export)

    @logging_failure("export the metrics")
    def _export(self) -> None:
        self.schedule()
        if self._under_way or (agent := self._agent.find()) is None:
            return
        request, totals = pb.ExportMetricsServiceRequest(), _Totals()
        messages = request.resource_metrics.add().scope_metrics.add().metrics
        for metric in self._collect():
            message = messages.add(name=metric.name, description=metric.description)
            if isinstance(metric, Histogram):
                totals[metric.name] = self._encode_histogram(metric, message.histogram)
            else:
                totals[metric.name] = self._encode(metric, message)
        payload, done = request.SerializeToString(), partial(self._answered, agent.address, totals)
        self._env.peers.call(
            agent.address, _EXPORT, payload, done, CallKind.PROBE, _TIMEOUT_SECONDS
        )
        self._under_way = True

    def _collect(self) -> Iterator[Metric | Histogram]:
        for source in self._sources:
            yield from source()
        governor, accounts = self._governor, self._env.ledger.usage()
        yield Metric("lean_gcs_resident_bytes", "Resident memory of the GCS.", {(): governor.rss})
        yield Metric("lean_gcs_budget_bytes", "Memory budget of the GCS.", {(): governor.budget})
        yield Metric(
            "lean_gcs_account_bytes",
            "Memory that each table and buffer of the GCS holds.",
            {(("Account", name),): usage.bytes for name, usage in accounts.items()},
        )

    def _encode(self, metric: Metric, message: pb.Metric) -> Mapping[Labels, float]:
        before = self._delivered.get(metric.name, {})
        if metric.is_counter:
            message.sum.is_monotonic = True
            message.sum.aggregation_temporality = pb.AGGREGATION_TEMPORALITY_DELTA
            points = message.sum.data_points
            values = {
                labels: now - before.get(labels, 0)
                for labels, now in metric.values.items()
                if not labels or now != before.get(labels)
            }
        else:
            message.gauge.SetInParent()
            points = message.gauge.data_points
            values = dict.fromkeys(before if metric.ends_at_zero else (), 0) | dict(metric.values)
        for labels, value in values.items():
            self._label(points.add(as_double=value), labels)
        return metric.values

    def _encode_histogram(
        self, metric: Histogram, message: pb.Histogram
    ) -> dict[Labels, list[int]]:
        before = self._delivered.get(metric.name, {})
        bounds = [each / 1000 for each in metric.bounds_ms]
        totals = {labels: latency.counts_up_to(bounds) for labels, latency in metric.values.items()}
        message.aggregation_temporality = pb.AGGREGATION_TEMPORALITY_DELTA
        for labels, counts in totals.items():
            earlier = before.get(labels, [0] * len(counts))
            if any(new := [now - then for now, then in zip(counts, earlier, strict=True)]):
                point = message.data_points.add(
                    count=sum(new), bucket_counts=new, explicit_bounds=metric.bounds_ms
                )
                self._label(point, labels)
        return totals

    def _label(self, point: pb.NumberDataPoint | pb.HistogramDataPoint, labels: Labels) -> None:
        point.time_unix_nano = self._env.clock.now_ms() * 1_000_000
        for key, text in labels + self._common_labels:
            point.attributes.add(key=key).value.string_value = text

    def _answered(self, address: str, values: _Totals, reply: PeerReply) -> None:
        self._under_way = False
        if reply.ok:
            self._delivered, self._failures = values, 0
            return
        self._failures += 1
        if self._failures == _FAILURES_BEFORE_WARNING:
            log.warning("Ray's metrics agent at %s takes no metrics: %s", address, reply.details)

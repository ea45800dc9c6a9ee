"""Calls, storage and waits, under the names and labels of Ray's server."""

from collections.abc import Iterator, Mapping

from gcs.base.latency import Latency
from gcs.diagnostics.ray_metrics import Histogram, Labels, Metric
from gcs.ports.store import Table
from gcs.storage.committer import Committer
from gcs.transport.dispatch import Dispatcher
from gcs.transport.peers import GrpcPeers

_FINE_MS = (0.1, 1, 10, 100, 1000, 10_000)
_COARSE_MS = _FINE_MS[1:]
_RAYS_TABLES = {
    Table.NODES: "NODE",
    Table.JOBS: "JOB",
    Table.WORKERS: "WORKERS",
    Table.ACTORS: "ACTOR",
    Table.ACTOR_SPECS: "ACTOR_TASK_SPEC",
    Table.GROUPS: "PLACEMENT_GROUP",
    Table.KV: "KV",
}
# Only these reads go to Ray's storage too. It has the other rows in memory.
_READS = {"InternalKVGet": "Get", "InternalKVMultiGet": "MultiGet", "InternalKVKeys": "GetKeys"}


class RayCallMetrics:
    def __init__(
        self,
        latencies: Mapping[str, Latency],
        dispatcher: Dispatcher,
        peers: GrpcPeers,
        committer: Committer,
    ) -> None:
        self._latencies = latencies
        self._dispatcher = dispatcher
        self._peers = peers
        self._committer = committer

    def collect(self) -> Iterator[Metric | Histogram]:
        yield from self._calls()
        yield from self._storage()
        yield from self._waits()

    def _calls(self) -> Iterator[Metric | Histogram]:
        routes = {
            _method(route.name, "grpc_server"): route
            for route in self._dispatcher.called_routes()
            if not route.name.startswith(("lean_gcs.", "grpc.")) and not route.method.streams
        }
        succeeded = {labels: sum(route.latency.counts) for labels, route in routes.items()}
        received = {labels: route.calls for labels, route in routes.items()}
        failed = {labels: route.errors for labels, route in routes.items()}
        finished = {labels: succeeded[labels] + failed[labels] for labels in routes}
        for name, description, values in (
            ("new", "Calls received.", received),
            ("handling", "Calls whose handling has begun.", received),
            ("finished", "Calls that have ended.", finished),
            ("succeeded", "Calls that were answered.", succeeded),
            ("failed", "Calls that ended with an error of gRPC.", failed),
        ):
            yield Metric(f"grpc_server_req_{name}", description, values, is_counter=True)
        times = {labels: route.latency for labels, route in routes.items()}
        yield Histogram("grpc_server_req_process_time_ms", "Time to answer.", _FINE_MS, times)
        outgoing = {
            _method(path.removeprefix("/ray.rpc."), "grpc_client"): count
            for path, count in self._peers.failures.items()
            if path.startswith("/ray.rpc.")
        }
        yield Metric("grpc_client_req_failed", "Our calls that failed.", outgoing, is_counter=True)

    def _storage(self) -> Iterator[Metric | Histogram]:
        times: dict[Labels, Latency] = {}
        for (table, is_delete), latency in self._committer.write_times.items():
            if name := _RAYS_TABLES.get(table):
                times[("Operation", "Delete" if is_delete else "Put"), ("TableName", name)] = (
                    latency
                )
        for route in self._dispatcher.called_routes():
            if operation := _READS.get(route.name.rpartition("/")[2]):
                times[("Operation", operation), ("TableName", "KV")] = route.latency
        counts = {labels: sum(latency.counts) for labels, latency in times.items()}
        yield Metric("gcs_storage_operation_count", "Reads and writes.", counts, is_counter=True)
        yield Histogram(
            "gcs_storage_operation_latency_ms", "Time to read or save.", _FINE_MS, times
        )

    def _waits(self) -> Iterator[Histogram]:
        def of(name: str, *labels: tuple[str, str]) -> dict[Labels, Latency]:
            return {labels: self._latencies[name]} if name in self._latencies else {}

        for name, description, bounds, values in (
            ("health_check_rpc_latency_ms", "Time of a probe.", _COARSE_MS, of("health_check")),
            (
                "gcs_placement_group_creation_latency_ms",
                "Time from a group's arrival to its creation.",
                _FINE_MS,
                of("group_creation"),
            ),
            (
                "gcs_placement_group_scheduling_latency_ms",
                "Time from a group's first reservation to its creation.",
                _FINE_MS,
                of("group_scheduling"),
            ),
            (
                "scheduler_placement_time_ms",
                "Time for which work has waited for a place.",
                _COARSE_MS,
                of("actor_placement", ("WorkloadType", "Actor"))
                | of("group_creation", ("WorkloadType", "PlacementGroup")),
            ),
        ):
            yield Histogram(name, description, bounds, values)


def _method(name: str, side: str) -> Labels:
    service, _, method = name.partition("/")
    return (("Method", f"{service.rpartition('.')[2]}.{side}.{method}"),)

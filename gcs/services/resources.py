"""`NodeResourceInfoGcsService`."""

from collections.abc import Iterator, Mapping

from gcs.base.wire import Field
from gcs.cluster.autoscaler.demand import GROUP_ROWS, GroupDemand
from gcs.cluster.autoscaler.loads import DemandTotals, Loads
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import IMPLICIT_PREFIX, UNIT, to_amounts
from gcs.ports.replies import Reply
from gcs.protos import resources_pb2 as pb
from gcs.protos.syncer_pb2 import ResourceViewSyncMessage
from gcs.transport.methods import Access, Method, Routes, ray_routes

_AVAILABLE = Field(pb.GetAllAvailableResourcesReply, "resources_list")
_TOTALS = Field(pb.GetAllTotalResourcesReply, "resources_list")
_USAGE = Field(pb.GetAllResourceUsageReply, "resource_usage_data")
_BATCH = Field(pb.ResourceUsageBatchData, "batch")
_GROUP_LOAD = Field(pb.ResourceUsageBatchData, "placement_group_load")


class ResourceService:
    def __init__(self, view: ResourceView, loads: Loads, group_demand: GroupDemand) -> None:
        self._view = view
        self._loads = loads
        self._group_demand = group_demand

    def routes(self) -> Routes:
        return ray_routes(
            "NodeResourceInfoGcsService",
            GetAllAvailableResources=Method(self._available, access=Access.READS),
            GetAllTotalResources=Method(self._totals, access=Access.READS),
            GetDrainingNodes=Method(self._draining, access=Access.READS),
            GetAllResourceUsage=Method(self._usage, access=Access.READS),
        )

    def _read_reports(self) -> Iterator[bytes]:
        return (b"" for _ in self._view.read_reports())

    def _reports(self) -> Iterator[tuple[NodeResources, ResourceViewSyncMessage]]:
        for resources in list(self._view.by_node.values()):
            yield resources, resources.latest()

    def _available(self, request: bytes, call: Reply) -> Iterator[bytes]:
        yield from self._read_reports()
        for resources, report in self._reports():
            # Bundles count from the moment that they are placed, not from the next report.
            amounts = to_amounts(report.resources_available.items())
            amounts |= {name: resources.free.get(name, 0) for name in resources.total}
            entry = pb.AvailableResources(node_id=resources.id, resources_available=_shown(amounts))
            yield _AVAILABLE.frame(entry.SerializeToString())

    def _totals(self, request: bytes, call: Reply) -> Iterator[bytes]:
        for resources, report in self._reports():
            amounts = to_amounts(report.resources_total.items())
            entry = pb.TotalResources(node_id=resources.id, resources_total=_shown(amounts))
            yield _TOTALS.frame(entry.SerializeToString())

    def _draining(self, request: bytes, call: Reply) -> Iterator[bytes]:
        yield from self._read_reports()
        reply = pb.GetDrainingNodesReply()
        for node_id, resources in self._view.by_node.items():
            if drain := resources.node.drain:
                deadline = drain.deadline_timestamp_ms
            elif resources.reports_draining:
                deadline = resources.latest().draining_deadline_timestamp_ms
            else:
                continue
            reply.draining_nodes.add(node_id=node_id, draining_deadline_timestamp_ms=deadline)
        yield reply.SerializeToString()

    def _usage(self, request: bytes, call: Reply) -> None:
        call.park()
        self._loads.when_fresh(lambda: call.send_in_pieces(self._usage_pieces()))

    def _usage_pieces(self) -> Iterator[bytes]:
        """Repeats of a message field merge, so each piece is a batch of its own."""
        totals = DemandTotals()
        for resources, report in self._reports():
            data = pb.ResourcesData(
                node_id=resources.id,
                node_manager_address=resources.node.ip,
                resources_total=report.resources_total,
                resources_available=report.resources_available,
            )
            if load := self._loads.of(resources.id):
                totals.add(load[0])
                data.resource_load_by_shape.CopyFrom(load[0].resource_load_by_shape)
            yield _USAGE.frame(_BATCH.frame(data.SerializeToString()))
        batch = pb.ResourceUsageBatchData()
        batch.resource_load_by_shape.resource_demands.extend(totals)
        batch.placement_group_load.SetInParent()
        yield _USAGE.frame(batch.SerializeToString())
        for row in self._group_demand.rows():
            yield _USAGE.frame(_GROUP_LOAD.frame(GROUP_ROWS.frame(row)))


def _shown(amounts: Mapping[str, int]) -> dict[str, float]:
    return {
        name: amount / UNIT
        for name, amount in amounts.items()
        if amount > 0 and not name.startswith(IMPLICIT_PREFIX)
    }

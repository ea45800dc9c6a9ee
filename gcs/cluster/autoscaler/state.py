"""The cluster as the autoscalers see it."""

from collections.abc import Iterator

from gcs.base.wire import Field
from gcs.cluster.autoscaler.demand import GROUP_ROWS, GroupDemand, fill_gang_request, group_label
from gcs.cluster.autoscaler.loads import DemandTotals, Loads
from gcs.cluster.autoscaler.reports import AutoscalerReports
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement.node_resources import NodeResources
from gcs.ports.store import Store, Table
from gcs.protos import autoscaler_pb2 as pb
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo

_NODES = Field(pb.ClusterResourceState, "node_states")
_GANGS = Field(pb.ClusterResourceState, "pending_gang_resource_requests")
_GROUP_LOAD = Field(pb.ClusterResourceState, "placement_group_load")
_CONSTRAINTS = Field(pb.ClusterResourceState, "cluster_resource_constraints")


class ResourceState:
    def __init__(
        self,
        store: Store,
        view: ResourceView,
        loads: Loads,
        group_demand: GroupDemand,
        reports: AutoscalerReports,
    ) -> None:
        self._store = store
        self._view = view
        self._loads = loads
        self._group_demand = group_demand
        self._reports = reports

    def pieces(self, session_name: str, last_seen: int) -> Iterator[bytes]:
        """The pieces of a `ClusterResourceState`."""
        version = self._reports.next_resource_state_version(last_seen)
        totals = DemandTotals()
        live, dead = list(self._view.by_node.values()), self._store.history(Table.NODES)
        for resources in live:
            state = _live_node(resources, self._loads, totals, version)
            yield _NODES.frame(state.SerializeToString())
        for page in dead:
            states = (_identity(GcsNodeInfo.FromString(row), pb.DEAD, version) for row in page)
            yield _NODES.repeated(state.SerializeToString() for state in states)
        for row in self._group_demand.rows():
            yield _GROUP_LOAD.frame(GROUP_ROWS.frame(row))
            gang = pb.GangResourceRequest()
            for _ in fill_gang_request(gang, PlacementGroupTableData.FromString(row)):
                yield b""
            yield _GANGS.frame(gang.SerializeToString())
        if (constraint := self._reports.constraint()) is not None:
            yield _CONSTRAINTS.frame(constraint)
        yield pb.ClusterResourceState(
            cluster_resource_state_version=version,
            last_seen_autoscaler_state_version=self._reports.state_version,
            cluster_session_name=session_name,
            pending_resource_requests=_pending_requests(totals),
        ).SerializeToString()


def _identity(info: GcsNodeInfo, status: pb.NodeStatus, version: int) -> pb.NodeState:
    return pb.NodeState(
        node_id=info.node_id,
        instance_id=info.instance_id,
        ray_node_type_name=info.node_type_name,
        instance_type_name=info.instance_type_name,
        node_ip_address=info.node_manager_address,
        node_state_version=version,
        status=status,
    )


def _live_node(
    resources: NodeResources, loads: Loads, totals: DemandTotals, version: int
) -> pb.NodeState:
    info = resources.node.info()
    state = _identity(info, pb.RUNNING, version)
    state.labels.update(info.labels)
    state.node_activity.extend(resources.latest().node_activity)
    for group_id in {group_id for group_id, _ in resources.bundles}:
        state.dynamic_labels[group_label(group_id)] = ""
    if (answer := loads.of(info.node_id)) is None:
        state.total_resources.update(info.resources_total)
        state.available_resources.update(info.resources_total)
        return state
    # Resources and demand come from one answer, or a task could count as both queued and running.
    load, age = answer
    totals.add(load)
    state.total_resources.update(load.resources_total)
    state.available_resources.update(load.resources_available)
    if load.is_draining or resources.node.drain:
        state.status = pb.DRAINING
    elif load.idle_duration_ms > 0:
        state.status = pb.IDLE
        state.idle_duration_ms = load.idle_duration_ms + int(1000 * age)
    return state


def _pending_requests(totals: DemandTotals) -> Iterator[pb.ResourceRequestByCount]:
    for demand in totals:
        queued = demand.num_ready_requests_queued + demand.num_infeasible_requests_queued
        if (count := queued + demand.backlog_size) > 0:
            request = pb.ResourceRequest(
                resources_bundle=demand.shape, label_selectors=demand.label_selectors
            )
            yield pb.ResourceRequestByCount(request=request, count=count)

"""Waiting placement groups, as the autoscalers want to see them."""

from collections.abc import Iterator

from gcs.base.wire import Field
from gcs.cluster.groups.record import STATE_NAMES
from gcs.cluster.groups.scheduler import GroupScheduler
from gcs.cluster.groups.table import GroupTable
from gcs.placement.labels import Constraint, parse_selector
from gcs.ports.resumable import Steps
from gcs.protos import autoscaler_pb2 as pb
from gcs.protos import common_pb2
from gcs.protos.groups_pb2 import PlacementGroupLoad, PlacementGroupTableData

GROUP_ROWS = Field(PlacementGroupLoad, "placement_group_data")


def group_label(group_id: bytes) -> str:
    return "_PG_" + group_id.hex()


class GroupDemand:
    def __init__(self, table: GroupTable, scheduler: GroupScheduler, limit: int) -> None:
        self._table = table
        self._scheduler = scheduler
        self._limit = max(1, limit)

    def rows(self) -> Iterator[bytes]:
        for group in self._scheduler.in_order()[: self._limit]:
            if group in self._scheduler.waiting:  # A listing lets other work in between.
                yield self._table.stored(group)


def fill_gang_request(gang: pb.GangResourceRequest, row: PlacementGroupTableData) -> Steps:
    strategy = common_pb2.PlacementStrategy.Name(row.strategy)
    gang.details = f"{row.placement_group_id.hex()}:{strategy}|{STATE_NAMES[row.state]}"
    selector, placement = gang.bundle_selectors.add(), _constraints(row)
    for bundle in row.bundles:
        yield
        if bundle.node_id:
            continue
        request = pb.ResourceRequest(
            resources_bundle=bundle.unit_resources, placement_constraints=placement
        )
        gang.requests.append(request)
        if constraints := parse_selector(bundle.label_selector):
            request.label_selectors.add(label_constraints=[c.message() for c in constraints])
        selector.resource_requests.append(request)
    for label, rule in row.topology_strategy.items():
        locality = selector.locality_requirement
        locality.locality_constraint.label_name = label
        locality.locality_constraint.placement_strategy = rule
        if label in row.topology_assignments:
            chosen = Constraint(label, (row.topology_assignments[label],), negated=False)
            locality.label_selector.label_constraints.append(chosen.message())


def _constraints(row: PlacementGroupTableData) -> list[pb.PlacementConstraint]:
    label = group_label(row.placement_group_id)
    if row.strategy == common_pb2.STRICT_PACK:
        return [pb.PlacementConstraint(affinity=pb.AffinityConstraint(label_name=label))]
    if row.strategy == common_pb2.STRICT_SPREAD:
        return [pb.PlacementConstraint(anti_affinity=pb.AntiAffinityConstraint(label_name=label))]
    return []

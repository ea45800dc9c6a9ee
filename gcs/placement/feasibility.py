"""Whether a group would fit if all other work ended."""

from typing import NamedTuple

from gcs.base.sliced import Sliced
from gcs.placement import shapes
from gcs.placement.attempt import Obstacles
from gcs.placement.demand import Demand
from gcs.placement.group import PlacedGroup
from gcs.placement.holds import capacity_for
from gcs.placement.labels import matches
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Need
from gcs.placement.strategies import domains, may_fit
from gcs.protos import common_pb2


class Feasibility(NamedTuple):
    is_feasible: bool
    is_infeasible_to_ray: bool = False
    """Ray reports bundles that each fit some node, but not all at once, as lacking resources."""
    unhostable: Need | None = None
    """A bundle that fits no node."""


FEASIBLE = Feasibility(is_feasible=True)


def is_feasible(group: PlacedGroup, demand: Demand, nodes: list[NodeResources]) -> Sliced[bool]:
    """False only if that is proved."""
    its_own = Obstacles(lambda node, bundle_id: bundle_id[0] == group.id)
    return may_fit(demand, nodes, lambda node: capacity_for(group.id, demand, node), its_own)


def could_host(node: NodeResources, need: Need) -> bool:
    return shapes.fits(need.shape, node.total) and matches(need.selector, node.labels)


def check_feasibility(
    group: PlacedGroup, demand: Demand, nodes: list[NodeResources]
) -> Sliced[Feasibility]:
    for need, _ in demand.bundles:
        if not any(could_host(node, need) for node in nodes):
            return Feasibility(is_feasible=False, is_infeasible_to_ray=True, unhostable=need)
        yield
    if (yield from is_feasible(group, demand, nodes)):
        return FEASIBLE
    lacks = all(_is_infeasible_to_ray(demand, domain) for domain in domains(demand, nodes))
    return Feasibility(is_feasible=False, is_infeasible_to_ray=lacks)


def _is_infeasible_to_ray(demand: Demand, nodes: list[NodeResources]) -> bool:
    if demand.strategy == common_pb2.STRICT_PACK:
        return True
    if demand.strategy == common_pb2.STRICT_SPREAD:
        unused = sum(node.id not in demand.used_node_ids for node in nodes)
        if unused < sum(len(indexes) for _, indexes in demand.bundles):
            return True
    if not demand.topology_label:
        return False
    left: Amounts = {}
    for node in nodes:
        shapes.add(left, node.total.items())
    shapes.add(left, demand.summary.total, -1)
    return any(amount < 0 for amount in left.values())

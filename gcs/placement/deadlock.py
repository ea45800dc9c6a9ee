"""Finds groups that each hold bundles, and each wait for room that another of them holds."""

from collections.abc import Collection, Iterable

from gcs.placement import shapes
from gcs.placement.attempt import Demand, Obstacles
from gcs.placement.feasibility import could_host, is_feasible
from gcs.placement.group import G
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts
from gcs.placement.strategies import may_fit


def deadlocked(waiting: Iterable[G], nodes: list[NodeResources]) -> list[G]:
    """Those that would still not fit if all other work ended, though each would fit alone."""
    partial = [group for group in waiting if any(group.node_ids)]
    if len(partial) < 2:
        return []
    demands = {group: group.demand() for group in partial}
    stuck = [group for group in partial if is_feasible(group, demands[group], nodes)]
    while stuck:
        still = _not_fitting_beside_each_other({group: demands[group] for group in stuck}, nodes)
        if len(still) == len(stuck):
            break
        stuck = still
    return stuck


def _not_fitting_beside_each_other(demands: dict[G, Demand], nodes: list[NodeResources]) -> list[G]:
    group_ids = {group.id for group in demands}
    capacity = {node: _capacity_beside(node, group_ids) for node in nodes}
    theirs = Obstacles(lambda node, bundle_id: bundle_id[0] in group_ids)
    return [
        group
        for group, demand in demands.items()
        if not may_fit(demand, nodes, capacity.__getitem__, theirs)
    ]


def rivals_on(node: NodeResources, demand: Demand) -> dict[bytes, None]:
    """The ids of the groups that hold something here which `demand` could use."""
    wanted = {
        name for need, _ in demand.bundles if could_host(node, need) for name, _ in need.shape
    }
    return {
        group_id: None
        for (group_id, _), (shape, _) in node.bundles.items()
        if any(name in wanted for name, _ in shape)
    }


def _capacity_beside(node: NodeResources, group_ids: Collection[bytes]) -> Amounts:
    capacity = dict(node.total)
    for (group_id, _), (shape, _) in node.bundles.items():
        if group_id in group_ids:
            shapes.add(capacity, shape, -1)
    return capacity

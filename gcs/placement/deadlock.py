"""Finds groups that each hold bundles, and each wait for room that another of them holds."""

from collections.abc import Collection, Iterable

from gcs.base.sliced import Sliced
from gcs.placement import shapes
from gcs.placement.attempt import Obstacles
from gcs.placement.demand import Demand
from gcs.placement.feasibility import could_host, is_feasible
from gcs.placement.group import G
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts
from gcs.placement.strategies import may_fit


def deadlocked(waiting: Iterable[G], nodes: list[NodeResources]) -> Sliced[list[G]]:
    """Those that would still not fit if all other work ended, though each would fit alone."""
    partial = [group for group in waiting if any(group.node_ids)]
    if len(partial) < 2:
        return []
    stuck: dict[G, Demand] = {}
    for group in partial:
        demand = yield from group.demand()
        if demand.bundles and (yield from is_feasible(group, demand, nodes)):
            stuck[group] = demand
    while len(still := (yield from _not_fitting_beside_each_other(stuck, nodes))) < len(stuck):
        stuck = still
    return list(stuck)


def _not_fitting_beside_each_other(
    demands: dict[G, Demand], nodes: list[NodeResources]
) -> Sliced[dict[G, Demand]]:
    group_ids, capacity, stuck = {group.id for group in demands}, {}, {}
    for node in nodes:
        capacity[node] = _capacity_beside(node, group_ids)
        yield
    theirs = Obstacles(lambda node, bundle_id: bundle_id[0] in group_ids)
    for group, demand in demands.items():
        if not (yield from may_fit(demand, nodes, capacity.__getitem__, theirs)):
            stuck[group] = demand
    return stuck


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

"""Choosing nodes for bundles. Pure: it changes neither the view nor the group."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gcs.placement import shapes
from gcs.placement.labels import matches
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Need, Shape
from gcs.protos import common_pb2

Assignment = dict[int, NodeResources]
Capacity = Callable[[NodeResources], Amounts]
Rank = Callable[[NodeResources, Amounts, Shape], float]
"""Given a node, what is left on it and a shape that fits there: lower is better."""


@dataclass(frozen=True, slots=True)
class Demand:
    """The unplaced part of a group."""

    strategy: int
    bundles: tuple[tuple[Need, tuple[int, ...]], ...]
    """Indexes by need, scarcest first."""
    used_node_ids: frozenset[bytes]
    """Where its other bundles are."""
    preferred_node_id: bytes
    topology_label: str
    topology_value: str | None

    def resource_names(self) -> set[str]:
        return {name for need, _ in self.bundles for name, _ in need.shape}


def emptiest(node: NodeResources, left: Amounts, shape: Shape) -> float:
    share = 0.0
    for name, amount in shape:
        share += amount / left[name]
    return share


def place(
    demand: Demand, nodes: list[NodeResources], capacity: Capacity, rank: Rank = emptiest
) -> Assignment | None:
    strategy = _STRATEGIES[demand.strategy]
    for domain in domains(demand, nodes):
        if assignment := strategy(_Attempt(demand, domain, capacity, rank)):
            return assignment
    return None


def domains(demand: Demand, nodes: list[NodeResources]) -> list[list[NodeResources]]:
    if not demand.topology_label:
        return [nodes]
    by_value: dict[str, list[NodeResources]] = {}
    for node in nodes:
        value = node.labels.get(demand.topology_label)
        if value is not None and demand.topology_value in (None, value):
            by_value.setdefault(value, []).append(node)
    return list(by_value.values())


class _Attempt:
    def __init__(
        self, demand: Demand, nodes: list[NodeResources], capacity: Capacity, rank: Rank
    ) -> None:
        self.demand = demand
        self.nodes = nodes
        self.rank = rank
        self._capacity = capacity
        self.touched: dict[NodeResources, Amounts] = {}
        self.assignment: Assignment = {}

    def left(self, node: NodeResources) -> Amounts:
        return self.touched[node] if node in self.touched else self._capacity(node)

    def fits(self, node: NodeResources, need: Need) -> bool:
        return shapes.fits(need.shape, self.left(node)) and matches(need.selector, node.labels)

    def ranked(self, need: Need) -> list[tuple[float, int, NodeResources]]:
        shape, selector = need
        found = []
        for position, node in enumerate(self.nodes):
            left = self.left(node)
            if shapes.fits(shape, left) and (not selector or matches(selector, node.labels)):
                found.append((self.rank(node, left, shape), position, node))
        found.sort()
        return found

    def best_first(self, need: Need) -> Iterator[NodeResources]:
        return (node for _, _, node in self.ranked(need))

    def take(self, index: int, need: Need, node: NodeResources) -> None:
        if node not in self.touched:
            self.touched[node] = dict(self._capacity(node))
        shapes.add(self.touched[node], need.shape, -1)
        self.assignment[index] = node


def _pack(attempt: _Attempt) -> Assignment | None:
    """Fill the best node for the scarcest bundle with all that fits, and go on to the next."""
    unplaced = {need: deque(indexes) for need, indexes in attempt.demand.bundles}
    smallest = _smallest_shape([need for need, _ in attempt.demand.bundles])
    for first in list(unplaced):
        candidates = attempt.best_first(first) if first in unplaced else iter(())
        while first in unplaced:
            if (node := next(candidates, None)) is None:
                return None
            finished = []
            for need, indexes in unplaced.items():
                while indexes and attempt.fits(node, need):
                    attempt.take(indexes.popleft(), need, node)
                if not indexes:
                    finished.append(need)
                if not shapes.fits(smallest, attempt.left(node)):
                    break
            for need in finished:
                del unplaced[need]
    return attempt.assignment


def _smallest_shape(needs: list[Need]) -> Shape:
    """What every one of them asks for at least. A node with less left is full."""
    asked = [dict(need.shape) for need in needs]
    if not asked:
        return ()
    return tuple((name, min(each.get(name, 0) for each in asked)) for name in asked[0])


def _spread(attempt: _Attempt) -> Assignment | None:
    """Give each bundle the best node that the group does not use yet, or else one that it does."""
    used = attempt.demand.used_node_ids
    for need, indexes in attempt.demand.bundles:
        heap = [
            (node in attempt.touched or node.id in used, rank, position, node)
            for rank, position, node in attempt.ranked(need)
        ]
        heapq.heapify(heap)
        for index in indexes:
            if not heap:
                return None
            _, _, position, node = heapq.heappop(heap)
            attempt.take(index, need, node)
            if shapes.fits(need.shape, left := attempt.left(node)):
                heapq.heappush(heap, (True, attempt.rank(node, left, need.shape), position, node))
    return attempt.assignment


def _strict_pack(attempt: _Attempt) -> Assignment | None:
    demand = attempt.demand
    total: Amounts = {}
    for need, indexes in demand.bundles:
        shapes.add(total, need.shape, len(indexes))
    selector = tuple({each for need, _ in demand.bundles for each in need.selector})
    candidates = [
        node
        for node in attempt.best_first(Need(tuple(total.items()), selector))
        if not demand.used_node_ids or node.id in demand.used_node_ids
    ]
    if not candidates:
        return None
    node = next((n for n in candidates if n.id == demand.preferred_node_id), candidates[0])
    return {index: node for _, indexes in demand.bundles for index in indexes}


def _strict_spread(attempt: _Attempt) -> Assignment | None:
    """A matching of bundles to nodes, so an early choice never hides a placement that exists."""
    used = attempt.demand.used_node_ids
    options = {
        need: [node for node in attempt.best_first(need) if node.id not in used]
        for need, _ in attempt.demand.bundles
    }
    untried = {need: iter(nodes) for need, nodes in options.items()}
    taken: dict[NodeResources, Need] = {}

    def augment(newcomer: Need) -> bool:
        displaced_by: dict[Need, tuple[Need, NodeResources] | None] = {newcomer: None}
        queue = deque([newcomer])
        while queue:
            need = queue.popleft()
            if vacant := next((node for node in untried[need] if node not in taken), None):
                taken[vacant] = need
                while step := displaced_by[need]:
                    need, node = step
                    taken[node] = need
                return True
            for node in options[need]:
                if taken[node] not in displaced_by:
                    displaced_by[taken[node]] = (need, node)
                    queue.append(taken[node])
        return False

    if not all(augment(need) for need, indexes in attempt.demand.bundles for _ in indexes):
        return None
    remaining = {need: iter(indexes) for need, indexes in attempt.demand.bundles}
    return {next(remaining[need]): node for node, need in taken.items()}


_STRATEGIES: dict[int, Callable[[_Attempt], Assignment | None]] = {
    common_pb2.PACK: _pack,
    common_pb2.SPREAD: _spread,
    common_pb2.STRICT_PACK: _strict_pack,
    common_pb2.STRICT_SPREAD: _strict_spread,
}

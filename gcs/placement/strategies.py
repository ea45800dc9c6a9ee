"""Choosing nodes for bundles. Pure: it changes neither the view nor the group."""

import heapq
from collections import Counter, deque
from collections.abc import Callable
from functools import partial

from gcs.placement import shapes
from gcs.placement.attempt import (
    NO_OBSTACLES,
    Assignment,
    Attempt,
    Capacity,
    Demand,
    Obstacles,
    Rank,
    emptiest,
)
from gcs.placement.node_resources import NodeResources
from gcs.placement.search import Effort, Search
from gcs.placement.shapes import Amounts, Need, Shape
from gcs.protos import common_pb2


def place(
    demand: Demand,
    nodes: list[NodeResources],
    capacity: Capacity,
    rank: Rank = emptiest,
    obstacles: Obstacles = NO_OBSTACLES,
    effort: Effort | None = None,
) -> Assignment | None:
    """None if there is no placement, or if `effort` was spent before one was found."""
    attempt_in = partial(Attempt, demand, capacity=capacity, rank=rank, obstacles=obstacles)
    for domain in (candidates := domains(demand, nodes)):
        if assignment := _STRATEGIES[demand.strategy](attempt_in(domain)):
            return assignment
    # The strict strategies miss nothing, and nor do the others with bundles that are all alike.
    if len(demand.bundles) > 1 and demand.strategy in (common_pb2.PACK, common_pb2.SPREAD):
        effort, is_spread = effort or Effort(), demand.strategy == common_pb2.SPREAD
        for domain in candidates:
            assignment = Search(attempt := attempt_in(domain), effort).run()
            if not assignment and effort.is_spent:  # The other's choices may be luckier.
                assignment = (_pack if is_spread else _spread)(attempt := attempt_in(domain))
            if assignment:
                if is_spread:
                    _move_to_unused_nodes(attempt)
                return assignment
    return None


def may_fit(
    demand: Demand, nodes: list[NodeResources], capacity: Capacity, obstacles: Obstacles
) -> bool:
    """False only if it is proved that there is no placement."""
    effort = Effort()
    return bool(place(demand, nodes, capacity, emptiest, obstacles, effort)) or effort.is_spent


def domains(demand: Demand, nodes: list[NodeResources]) -> list[list[NodeResources]]:
    if not demand.topology_label:
        return [nodes]
    by_value: dict[str, list[NodeResources]] = {}
    for node in nodes:
        value = node.labels.get(demand.topology_label)
        if value is not None and demand.topology_value in (None, value):
            by_value.setdefault(value, []).append(node)
    return list(by_value.values())


def _pack(attempt: Attempt) -> Assignment | None:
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


def _spread(attempt: Attempt) -> Assignment | None:
    """Give each bundle the best node that the group does not use yet, or else one that it does."""
    used = attempt.demand.used_node_ids
    for need, indexes in attempt.demand.bundles:
        heap = [
            (node in attempt.touched or node.id in used, rank, position, node)
            for rank, position, node in attempt.ranked(need)
        ]
        heapq.heapify(heap)
        for index in indexes:
            while heap and not attempt.accepts(heap[0][-1], {need: 1}):
                heapq.heappop(heap)
            if not heap:
                return None
            _, _, position, node = heapq.heappop(heap)
            attempt.take(index, need, node)
            if shapes.fits(need.shape, left := attempt.left(node)):
                heapq.heappush(heap, (True, attempt.rank(node, left, need.shape), position, node))
    return attempt.assignment


def _move_to_unused_nodes(attempt: Attempt) -> None:
    counts = Counter(attempt.assignment.values())
    unused = [
        n for n in attempt.nodes if n not in counts and n.id not in attempt.demand.used_node_ids
    ]
    for need, indexes in attempt.demand.bundles:
        hosts = (node for node in unused if node not in counts and attempt.fits(node, need))
        for index in indexes:
            if counts[attempt.assignment[index]] > 1 and (node := next(hosts, None)):
                counts.update({attempt.assignment[index]: -1, node: 1})
                attempt.give_back(index, need)
                attempt.take(index, need, node)


def _strict_pack(attempt: Attempt) -> Assignment | None:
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
    candidates.sort(key=lambda node: node.id != demand.preferred_node_id)
    counts = {need: len(indexes) for need, indexes in demand.bundles}
    node = next((each for each in candidates if attempt.accepts(each, counts)), None)
    return {index: node for _, indexes in demand.bundles for index in indexes} if node else None


def _strict_spread(attempt: Attempt) -> Assignment | None:
    """A matching of bundles to nodes, so an early choice never hides a placement that exists."""
    used = attempt.demand.used_node_ids
    options = {
        need: [
            node
            for node in attempt.best_first(need)
            if node.id not in used and attempt.accepts(node, {need: 1})
        ]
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


_STRATEGIES: dict[int, Callable[[Attempt], Assignment | None]] = {
    common_pb2.PACK: _pack,
    common_pb2.SPREAD: _spread,
    common_pb2.STRICT_PACK: _strict_pack,
    common_pb2.STRICT_SPREAD: _strict_spread,
}

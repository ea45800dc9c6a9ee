"""Choosing nodes for bundles. Pure: it changes neither the view nor the group.

The work grows with the kinds of bundle times the nodes, so it pauses often. A node that was chosen
may be gone by the end.
"""

import heapq
from collections import Counter, deque
from collections.abc import Callable

from gcs.base.sliced import Sliced, batches
from gcs.placement import devices, shapes
from gcs.placement.attempt import (
    NO_OBSTACLES,
    Assignment,
    Attempt,
    Capacity,
    Obstacles,
    Rank,
    emptiest,
)
from gcs.placement.demand import Demand
from gcs.placement.node_resources import NodeResources
from gcs.placement.search import Effort, Search
from gcs.placement.shapes import Need, Shape
from gcs.protos import common_pb2


def place(
    demand: Demand,
    nodes: list[NodeResources],
    capacity: Capacity,
    rank: Rank = emptiest,
    obstacles: Obstacles = NO_OBSTACLES,
    effort: Effort | None = None,
) -> Sliced[Assignment | None]:
    """None if there is no placement, or if `effort` was spent before one was found."""

    def attempt_in(domain: list[NodeResources]) -> Attempt:
        return Attempt(demand, domain, capacity, rank, obstacles)

    for domain in (candidates := domains(demand, nodes)):
        if assignment := (yield from _STRATEGIES[demand.strategy](attempt_in(domain))):
            return assignment
    # The strict strategies miss nothing, and nor do the others with bundles that are all alike.
    if len(demand.bundles) > 1 and demand.strategy in (common_pb2.PACK, common_pb2.SPREAD):
        effort, is_spread = effort or Effort(), demand.strategy == common_pb2.SPREAD
        for domain in candidates:
            assignment = yield from Search(attempt := attempt_in(domain), effort).run()
            if not assignment and effort.is_spent:  # The other's choices may be luckier.
                assignment = yield from (_pack if is_spread else _spread)(
                    attempt := attempt_in(domain)
                )
            if assignment:
                if is_spread:
                    yield from _move_to_unused_nodes(attempt)
                return assignment
    return None


def in_order_of_reserving(demand: Demand, assignment: Assignment) -> Sliced[Assignment]:
    """By index, but on a node with devices in an order in which its raylet can fit them."""
    ordered = {index: assignment[index] for index in sorted(assignment)}
    asked: dict[NodeResources, dict[int, Shape]] = {}
    for need, indexes in demand.bundles:
        yield
        for index in indexes:
            if assignment[index].devices:
                asked.setdefault(assignment[index], {})[index] = need.shape
    for node, bundles in asked.items():
        for index in devices.in_order_of_reserving(node.devices, dict(sorted(bundles.items()))):
            ordered[index] = ordered.pop(index)
        yield
    return ordered


def may_fit(
    demand: Demand, nodes: list[NodeResources], capacity: Capacity, obstacles: Obstacles
) -> Sliced[bool]:
    """False only if it is proved that there is no placement."""
    effort = Effort()
    assignment = yield from place(demand, nodes, capacity, emptiest, obstacles, effort)
    return bool(assignment) or effort.is_spent


def domains(demand: Demand, nodes: list[NodeResources]) -> list[list[NodeResources]]:
    if not demand.topology_label:
        return [nodes]
    by_value: dict[str, list[NodeResources]] = {}
    for node in nodes:
        value = node.labels.get(demand.topology_label)
        if value is not None and demand.topology_value in (None, value):
            by_value.setdefault(value, []).append(node)
    return list(by_value.values())


def _pack(attempt: Attempt) -> Sliced[Assignment | None]:
    """Fill the best node for the scarcest bundle with all that fits, and go on to the next."""
    unplaced: dict[Need, list[int]] = {}
    for kinds in batches(attempt.demand.bundles):
        unplaced |= {need: list(reversed(indexes)) for need, indexes in kinds}
        yield
    smallest = attempt.demand.summary.smallest
    for first in list(unplaced):
        yield
        candidates = iter((yield from attempt.best_first(first)) if first in unplaced else ())
        while first in unplaced:
            if (node := next(candidates, None)) is None:
                return None
            finished = []
            for need, indexes in unplaced.items():
                while indexes and attempt.fits(node, need):
                    attempt.take(indexes.pop(), need, node)
                    yield
                yield
                if not indexes:
                    finished.append(need)
                if not shapes.fits(smallest, attempt.left[node]):
                    break
            for need in finished:
                del unplaced[need]
    return attempt.assignment


def _spread(attempt: Attempt) -> Sliced[Assignment | None]:
    """Give each bundle the best node that the group does not use yet, or else one that it does."""
    used = attempt.demand.used_node_ids
    for need, indexes in attempt.demand.bundles:
        ranked = yield from attempt.ranked(need)
        heap = [
            (node in attempt.touched or node.id in used, rank, position, node)
            for rank, position, node in ranked
        ]
        heapq.heapify(heap)
        for index in indexes:
            while heap and not attempt.accepts(heap[0][-1], {need: 1}):
                heapq.heappop(heap)
                yield
            yield
            if not heap:
                return None
            _, _, position, node = heapq.heappop(heap)
            attempt.take(index, need, node)
            if shapes.fits(need.shape, left := attempt.left[node]):
                heapq.heappush(heap, (True, attempt.rank(node, left, need.shape), position, node))
    return attempt.assignment


def _move_to_unused_nodes(attempt: Attempt) -> Sliced[None]:
    counts = Counter(attempt.assignment.values())
    unused = [
        n for n in attempt.nodes if n not in counts and n.id not in attempt.demand.used_node_ids
    ]
    for need, indexes in attempt.demand.bundles:
        hosts = (node for node in unused if node not in counts)
        for index in indexes:
            for node in hosts if counts[attempt.assignment[index]] > 1 else ():
                yield
                if attempt.fits(node, need):
                    counts.update({attempt.assignment[index]: -1, node: 1})
                    attempt.give_back(index, need)
                    attempt.take(index, need, node)
                    break


def _strict_pack(attempt: Attempt) -> Sliced[Assignment | None]:
    demand = attempt.demand
    selector = tuple({each for need, _ in demand.bundles for each in need.selector})
    candidates = yield from attempt.best_first(Need(demand.summary.total, selector))
    if demand.used_node_ids:
        candidates = [node for node in candidates if node.id in demand.used_node_ids]
    candidates.sort(key=lambda node: node.id != demand.preferred_node_id)
    counts = {need: len(indexes) for need, indexes in demand.bundles}
    for node in candidates:
        if attempt.accepts(node, counts):
            return {index: node for _, indexes in demand.bundles for index in indexes}
        yield
    return None


def _strict_spread(attempt: Attempt) -> Sliced[Assignment | None]:
    """A matching of bundles to nodes, so an early choice never hides a placement that exists."""
    used = attempt.demand.used_node_ids
    if sum(len(indexes) for _, indexes in attempt.demand.bundles) > len(attempt.nodes):
        return None
    options: dict[Need, list[NodeResources]] = {}
    for need, _ in attempt.demand.bundles:
        hosts = options[need] = []
        for node in (yield from attempt.best_first(need)):
            if node.id not in used and attempt.accepts(node, {need: 1}):
                hosts.append(node)
            if node.devices:
                yield
    untried = {need: iter(nodes) for need, nodes in options.items()}
    taken: dict[NodeResources, Need] = {}

    def augment(newcomer: Need) -> Sliced[bool]:
        displaced_by: dict[Need, tuple[Need, NodeResources] | None] = {newcomer: None}
        queue = deque([newcomer])
        while queue:
            yield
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

    for need, indexes in attempt.demand.bundles:
        for _ in indexes:
            if not (yield from augment(need)):
                return None
    remaining = {need: iter(indexes) for need, indexes in attempt.demand.bundles}
    return {next(remaining[need]): node for node, need in taken.items()}


_STRATEGIES: dict[int, Callable[[Attempt], Sliced[Assignment | None]]] = {
    common_pb2.PACK: _pack,
    common_pb2.SPREAD: _spread,
    common_pb2.STRICT_PACK: _strict_pack,
    common_pb2.STRICT_SPREAD: _strict_spread,
}

"""One try at placing a group: what it asks for, and what its choices so far leave on each node."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from gcs.base.sliced import Sliced
from gcs.placement import devices, shapes
from gcs.placement.demand import Demand
from gcs.placement.labels import matches
from gcs.placement.node_resources import BundleId, NodeResources
from gcs.placement.shapes import Amounts, Need, Shape

_NODES_PER_PAUSE = 32

Assignment = dict[int, NodeResources]
Capacity = Callable[[NodeResources], Amounts]
Rank = Callable[[NodeResources, Amounts, Shape], float]
"""Given a node, what is left on it and a shape that fits there: lower is better."""
Refusals = Mapping[bytes, Sequence[Counter[Need]]]
"""By node id: sets of bundles that its raylet would not take, although they seemed to fit."""


class Obstacles(NamedTuple):
    """What can keep bundles off a node that has enough of everything."""

    stays: Callable[[NodeResources, BundleId], bool] = lambda node, bundle_id: False
    """Whether a bundle that is there goes on holding its devices."""
    refusals: Refusals = MappingProxyType({})


NO_OBSTACLES = Obstacles()
AS_THINGS_ARE = Obstacles(lambda node, bundle_id: bundle_id not in node.returning)


def emptiest(node: NodeResources, left: Amounts, shape: Shape) -> float:
    share = 0.0
    for name, amount in shape:
        share += amount / left[name]
    return share


class Attempt:
    def __init__(
        self,
        demand: Demand,
        nodes: list[NodeResources],
        capacity: Capacity,
        rank: Rank,
        obstacles: Obstacles,
    ) -> None:
        self.demand = demand
        self.nodes = nodes
        self.rank = rank
        self.left = dict(zip(nodes, map(capacity, nodes), strict=True))
        """Read once, so that reports which arrive during a pause do not change it."""
        self._obstacles = obstacles
        self._refusals = obstacles.refusals
        self.touched: set[NodeResources] = set()
        self.assignment: Assignment = {}
        self._taken: dict[NodeResources, Counter[Need]] = {}
        self._staying: dict[NodeResources, Counter[Shape]] = {}

    def fits(self, node: NodeResources, need: Need) -> bool:
        return (
            shapes.fits(need.shape, self.left[node])
            and matches(need.selector, node.labels)
            and self.accepts(node, {need: 1})
        )

    def accepts(self, node: NodeResources, more: Mapping[Need, int]) -> bool:
        """Of a node that has enough for them: whether its raylet may take them."""
        if not (node.devices or self._refusals) or not self._has_obstacles(node):
            return True
        wanted = Counter(more) + self._taken.get(node, Counter())
        if any(refused <= wanted for refused in self._refusals.get(node.id, ())):
            return False
        new = [(need.shape, count) for need, count in wanted.items()]
        return devices.fit(node.devices, [*self._staying_on(node).items(), *new])

    def _has_obstacles(self, node: NodeResources) -> bool:
        if node.id in self._refusals:
            return True
        return node.has_shares or not node.devices.keys().isdisjoint(self.demand.summary.fractional)

    def likeness(self, node: NodeResources) -> object:
        """Equal for nodes that have as much left and the same obstacles."""
        if not self._has_obstacles(node):
            return None
        if node.id in self._refusals:
            return node.id
        parts = (node.devices, self._staying_on(node), +self._taken.get(node, Counter()))
        return tuple(frozenset(each.items()) for each in parts)

    def ranked(self, need: Need) -> Sliced[list[tuple[float, int, NodeResources]]]:
        """Obstacles are left to the caller, which needs few of these nodes."""
        shape, selector = need
        found = []
        for position, (node, left) in enumerate(self.left.items()):
            if shapes.fits(shape, left) and (not selector or matches(selector, node.labels)):
                found.append((self.rank(node, left, shape), position, node))
            if not position % _NODES_PER_PAUSE:
                yield
        found.sort()
        return found

    def best_first(self, need: Need) -> Sliced[list[NodeResources]]:
        return [node for _, _, node in (yield from self.ranked(need))]

    def take(self, index: int, need: Need, node: NodeResources) -> None:
        if node not in self.touched:
            self.touched.add(node)
            self.left[node] = dict(self.left[node])
        shapes.add(self.left[node], need.shape, -1)
        if node.devices or self._refusals:
            self._taken.setdefault(node, Counter())[need] += 1
        self.assignment[index] = node

    def give_back(self, index: int, need: Need) -> None:
        node = self.assignment.pop(index)
        shapes.add(self.left[node], need.shape)
        if node in self._taken:
            self._taken[node][need] -= 1

    def _staying_on(self, node: NodeResources) -> Counter[Shape]:
        if node not in self._staying:
            self._staying[node] = Counter(
                shape
                for bundle_id, (shape, _) in node.bundles.items()
                if self._obstacles.stays(node, bundle_id)
            )
        return self._staying[node]

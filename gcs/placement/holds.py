"""How a waiting group keeps later ones from taking what it waits for.

It picks the nodes that are nearest to having room, and later groups see those nodes as if it
were already on them. A hold lasts while the room there grows. One that stalls moves on to other
nodes a few times and then lapses, until something that had blocked it leaves.
"""

from gcs.base.sliced import Sliced, batches
from gcs.placement import shapes
from gcs.placement.attempt import Assignment
from gcs.placement.demand import Demand
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts, Shape
from gcs.placement.strategies import place

Claims = dict[NodeResources, Amounts]

_TARGETS_PER_ROUND = 2
_MAX_TIMEOUT_FACTOR = 32
_PROGRESS = 1e-6


class Room:
    """What is free for the next group in a pass: the view, less the claims of those before it."""

    def __init__(self, nodes: list[NodeResources]) -> None:
        self.nodes = nodes
        self._claimed: Claims = {}

    def free(self, node: NodeResources) -> Amounts:
        if not node.is_reconciled:  # It may be waited for, but takes nothing yet.
            return {}
        return self.less_claims(node, node.free) if node in self._claimed else node.free

    def free_after_removals(self) -> Sliced[Claims]:
        free = {}
        for node in self.nodes:
            free[node] = self.less_claims(node, node.free_after_removals())
            yield
        return free

    def less_claims(self, node: NodeResources, amounts: Amounts) -> Amounts:
        left = dict(amounts)
        shapes.add(left, self._claimed.get(node, {}).items(), -1)
        return left

    def is_claimed(self, node: NodeResources) -> bool:
        return bool(self._claimed.get(node))

    def claim(self, claims: Claims, times: int = 1) -> None:
        for node, amounts in claims.items():
            shapes.add(self._claimed.setdefault(node, {}), amounts.items(), times)


def capacity_for(group_id: bytes, demand: Demand, node: NodeResources) -> Amounts:
    """The most that a group could ever get on a node, beside its own bundles there."""
    if node.id not in demand.used_node_ids:
        return node.total
    capacity = dict(node.total)
    for (owner_id, _), (shape, _) in node.bundles.items():
        if owner_id == group_id:
            shapes.add(capacity, shape, -1)
    return capacity


def claims_of(demand: Demand, assignment: Assignment) -> Sliced[Claims]:
    claims: Claims = {}
    for need, indexes in demand.bundles:
        for batch in batches(indexes):
            for index in batch:
                shapes.add(claims.setdefault(assignment[index], {}), need.shape)
            yield
    return claims


class Hold:
    __slots__ = (
        "_base_timeout",
        "_layout_serial",
        "_least_missing",
        "_stuck",
        "_targets_left",
        "_timeout",
        "claims",
        "deadline",
    )

    def __init__(self, timeout: float) -> None:
        self._base_timeout = self._timeout = timeout
        self.claims: Claims = {}
        self.deadline = 0.0
        self._layout_serial = -1
        self._least_missing = float("inf")
        self._targets_left = _TARGETS_PER_ROUND if timeout else 0
        self._stuck: dict[NodeResources, tuple[Amounts, float, int]] = {}
        """Where it stalled: what it needed there, how much was missing, and at which serial."""

    def review(self, room: Room, now: float, serial: int, layout: int) -> None:
        """Call when the group did not fit. `layout` is the serial of the nodes' last change."""
        if layout > self._layout_serial:
            self._layout_serial = layout
            usable = set(room.nodes)
            self._stuck = {node: entry for node, entry in self._stuck.items() if node in usable}
            if not all(
                n in usable and shapes.fits(tuple(a.items()), n.total)
                for n, a in self.claims.items()
            ):
                self.claims = {}
            if not self._stuck and self._base_timeout:
                self._targets_left = max(self._targets_left, 1)
        if self.claims:
            self._check_progress(now, serial)

    def renew(self, group_id: bytes, demand: Demand, room: Room, now: float) -> Sliced[None]:
        """Call when a review has left it no claims."""
        self._retry_nodes_with_more_room()
        if self._targets_left:
            yield from self._choose(group_id, demand, room, now)

    def _missing(self) -> float:
        return sum(shapes.shortfall(need.items(), node.free) for node, need in self.claims.items())

    def _check_progress(self, now: float, serial: int) -> None:
        missing = self._missing()
        if missing < self._least_missing - _PROGRESS:
            self._least_missing, self.deadline = missing, now + self._timeout
        elif now >= self.deadline:
            for node, need in self.claims.items():
                if short := shapes.shortfall(need.items(), node.free):
                    self._stuck[node] = (need, short, serial)
            self.claims = {}

    def _retry_nodes_with_more_room(self) -> None:
        moved = False
        for node, (need, short, serial) in list(self._stuck.items()):
            # Groups that overtook us come and go; only the departure of older work is news.
            free = dict(node.free)
            for shape, placed_at in node.bundles.values():
                if placed_at > serial:
                    shapes.add(free, shape)
            if shapes.shortfall(need.items(), free) < short - _PROGRESS:
                del self._stuck[node]
                moved = True
        if moved:
            # What blocks us does end, but takes longer than we waited.
            self._timeout = min(2 * self._timeout, _MAX_TIMEOUT_FACTOR * self._base_timeout)
            self._targets_left = max(self._targets_left, 1)

    def _choose(self, group_id: bytes, demand: Demand, room: Room, now: float) -> Sliced[None]:
        def nearest_to_free(node: NodeResources, left: Amounts, shape: Shape) -> float:
            free = room.free(node)
            return sum(
                max(0, amount + node.total.get(name, 0) - left[name] - free.get(name, 0)) / amount
                for name, amount in shape
            )

        nodes = [node for node in room.nodes if node not in self._stuck]
        target = yield from place(
            demand, nodes, lambda n: capacity_for(group_id, demand, n), nearest_to_free
        )
        if target:
            self.claims = yield from claims_of(demand, target)
            self._least_missing, self.deadline = self._missing(), now + self._timeout
        self._targets_left = self._targets_left - 1 if target else 0

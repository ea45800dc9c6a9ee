"""The room that a group made by evicting others, and that is kept for it until it is placed."""

from collections.abc import Container
from typing import NamedTuple

from gcs.base.ledger import Usage
from gcs.cluster.groups.record import PREPARED, REMOVED, Group
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.placement import shapes
from gcs.placement.attempt import Assignment
from gcs.placement.demand import Demand
from gcs.placement.holds import Claims, Room
from gcs.placement.labels import matches
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Amounts
from gcs.placement.strategies import place
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

_NOMINATION_BYTES = 600
_BUNDLE_BYTES = 300


class Nomination(NamedTuple):
    assignment: Assignment
    claims: Claims
    grace_until: float
    """Until then the group keeps it and evicts nobody else, even if the room seems to have gone."""


class Nominations:
    def __init__(
        self, env: Environment, table: GroupTable, view: ResourceView, placing: Container[bytes]
    ) -> None:
        self._env = env
        self._table = table
        self._view = view
        self._placing = placing
        self.by_group: dict[Group, Nomination] = {}
        env.ledger.open("nominations", self._usage)

    def nominate(self, group: Group, assignment: Assignment, claims: Claims) -> None:
        """Replaces any earlier nomination. The claim counts before the row is written."""
        self._forget(group)
        self._remember(group, assignment, claims)
        self._table.save(group)

    def restore(self, group: Group) -> None:
        nodes = {index: self._view.by_node.get(each) for index, each in group.nominated.items()}
        if assignment := {index: node for index, node in nodes.items() if node}:
            claims: Claims = {}
            for index, node in assignment.items():
                shapes.add(claims.setdefault(node, {}), group.needs[index].shape)
            self._remember(group, assignment, claims)
        is_used = group.state != PREPARED and any(group.node_ids[index] for index in nodes)
        if is_used or len(assignment) < len(nodes):
            self.end(group)

    def end(self, group: Group) -> None:
        self._forget(group)
        if group.nominated:
            group.nominated = {}
            if group.state != REMOVED:
                self._table.save(group)

    def end_unusable(self) -> None:
        """End those on a node that has died, drains, or could no longer take its bundles."""
        for group, nomination in list(self.by_group.items()):
            if not self._is_usable(group, nomination):
                self.end(group)

    def is_stale(self, group: Group) -> bool:
        """Other work has taken its room, or the group has come to need more. A late removal or
        report alone never makes this true."""
        nomination = self._overdue(group)
        return nomination is not None and (
            len(nomination.assignment) < group.node_ids.count(b"")
            or not all(
                shapes.fits(tuple(amounts.items()), self._left_for(group, node))
                for node, amounts in nomination.claims.items()
            )
        )

    def end_if_unplaceable(self, group: Group, demand: Demand, room: Room) -> Steps:
        """The rest of a stale nomination would otherwise stand idle for ever."""
        if self.is_stale(group):
            free = yield from room.free_after_removals()
            if not (yield from place(demand, list(free), free.__getitem__)):
                self.end(group)

    def end_if_refused(self, group: Group, node_ids: Container[bytes]) -> None:
        """A node can lack room that its reports show, as when its GPUs are each partly taken."""
        if self._overdue(group) and any(each in node_ids for each in group.nominated.values()):
            self.end(group)

    def _left_for(self, group: Group, node: NodeResources) -> Amounts:
        """What remains may be enough for each nominee but not for all. The last in the queue
        then gives way, or they would block each other."""
        ahead = Room([node])
        for other, nomination in self.by_group.items():
            if (
                node in nomination.claims
                and other.id not in self._placing  # Its bundles count as taken already.
                and other.rank() < group.rank()
            ):
                ahead.claim({node: nomination.claims[node]})
        return ahead.less_claims(node, node.free_after_removals())

    def _overdue(self, group: Group) -> Nomination | None:
        nomination = self.by_group.get(group)
        if nomination and self._env.clock.monotonic() >= nomination.grace_until:
            return nomination
        return None

    def _is_usable(self, group: Group, nomination: Nomination) -> bool:
        return all(
            self._view.by_node.get(node.id) is node
            and not node.is_draining
            and shapes.fits(tuple(amounts.items()), node.total)
            for node, amounts in nomination.claims.items()
        ) and all(
            matches(group.needs[index].selector, node.labels)
            for index, node in nomination.assignment.items()
        )

    def _remember(self, group: Group, assignment: Assignment, claims: Claims) -> None:
        grace_until = self._env.clock.monotonic() + max(1.0, self._env.settings.group_hold)
        self.by_group[group] = Nomination(assignment, claims, grace_until)
        group.nominated = {index: node.id for index, node in assignment.items()}

    def _forget(self, group: Group) -> None:
        if nomination := self.by_group.pop(group, None):
            self._view.gained({name for each in nomination.claims.values() for name in each})

    def _usage(self) -> Usage:
        count = len(self.by_group)
        bundles = sum(len(each.assignment) for each in self.by_group.values())
        return Usage(count, count * _NOMINATION_BYTES + bundles * _BUNDLE_BYTES)

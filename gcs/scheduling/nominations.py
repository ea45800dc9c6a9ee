"""The room that a group made by evicting others, and that is kept for it until it is placed."""

from typing import NamedTuple

from gcs.memory.ledger import Usage
from gcs.scheduling import shapes
from gcs.scheduling.holds import Claims
from gcs.scheduling.labels import matches
from gcs.scheduling.resource_view import ResourceView
from gcs.scheduling.strategies import Assignment
from gcs.tables.groups.record import REMOVED, Group
from gcs.tables.groups.table import GroupTable
from gcs.tables.ports import Environment

_NOMINATION_BYTES = 600
_BUNDLE_BYTES = 300


class Nomination(NamedTuple):
    assignment: Assignment
    claims: Claims
    patient_until: float
    """Until then the group evicts nobody else, even if the room seems to have gone."""


class Nominations:
    def __init__(self, env: Environment, table: GroupTable, view: ResourceView) -> None:
        self._env = env
        self._table = table
        self._view = view
        self.by_group: dict[Group, Nomination] = {}
        env.ledger.open("nominations", self._usage)

    def nominate(self, group: Group, assignment: Assignment) -> None:
        """Replaces any earlier nomination. The claim counts before the row is written."""
        self._forget(group)
        self._remember(group, assignment)
        self._table.save(group, self._table.row(group))

    def restore(self, group: Group) -> None:
        nodes = {index: self._view.by_node.get(each) for index, each in group.nominated.items()}
        if assignment := {index: node for index, node in nodes.items() if node}:
            self._remember(group, assignment)
        if len(assignment) < len(nodes):
            self.end(group)

    def end(self, group: Group) -> None:
        self._forget(group)
        if group.nominated:
            group.nominated = {}
            if group.state != REMOVED:
                self._table.save(group, self._table.row(group))

    def end_unusable(self) -> None:
        """End those on a node that has died, drains, or could no longer take its bundles."""
        for group, nomination in list(self.by_group.items()):
            if not self._is_usable(group, nomination):
                self.end(group)

    def _is_usable(self, group: Group, nomination: Nomination) -> bool:
        return all(
            self._view.by_node.get(node.node.id) is node
            and not node.is_leaving
            and shapes.fits(tuple(amounts.items()), node.total)
            for node, amounts in nomination.claims.items()
        ) and all(
            matches(group.needs[index].selector, node.labels)
            for index, node in nomination.assignment.items()
        )

    def _remember(self, group: Group, assignment: Assignment) -> None:
        claims: Claims = {}
        for index, node in assignment.items():
            shapes.add(claims.setdefault(node, {}), group.needs[index].shape)
        patient_until = self._env.clock.monotonic() + max(1.0, self._env.settings.group_hold)
        self.by_group[group] = Nomination(assignment, claims, patient_until)
        group.nominated = {index: node.node.id for index, node in assignment.items()}

    def _forget(self, group: Group) -> None:
        if nomination := self.by_group.pop(group, None):
            self._view.gained({name for each in nomination.claims.values() for name in each})

    def _usage(self) -> Usage:
        count = len(self.by_group)
        bundles = sum(len(each.assignment) for each in self.by_group.values())
        return Usage(count, count * _NOMINATION_BYTES + bundles * _BUNDLE_BYTES)

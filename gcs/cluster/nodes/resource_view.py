"""Every node's resources and our bundles on it, with serials that tell what has changed."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, repeat

from gcs.base.ledger import Usage
from gcs.base.sliced import Sliced
from gcs.cluster.nodes.record import Node
from gcs.placement import shapes
from gcs.placement.group import PlacedGroup
from gcs.placement.node_resources import BundleId, NodeResources, plain_amounts
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps

_NODE_BYTES = 2500
_BUNDLE_BYTES = 250
_IMPLICIT_BYTES = 120


class ResourceView:
    """Reports are only read when a placement needs them."""

    def __init__(self, env: Environment, changed: Callable[[], object]) -> None:
        self._env = env
        self._changed = changed
        self.by_node: dict[bytes, NodeResources] = {}
        self._unread: dict[NodeResources, None] = {}
        self._gained_at: dict[str, int] = {}
        self._bundle_count = self._report_bytes = 0
        devices = (
            env.ray.predefined_unit_instance_resources,
            env.ray.custom_unit_instance_resources,
        )
        self._device_names = ",".join(devices).split(",")
        self.implicit_names: frozenset[str] = frozenset()
        """The implicit resources that groups ask for. Each node is shown as having them."""
        self.serial = 0
        self.layout_serial = 0
        """The serial at which nodes, totals, labels or draining last changed."""
        env.ledger.open("resource_view", self._usage)

    def apply_report(self, node_id: bytes, report: bytes) -> None:
        resources = self.by_node[node_id]
        self._report_bytes += len(report) - len(resources.report or b"")
        resources.report = report
        self._unread[resources] = None
        self._changed()

    def read_reports(self) -> Steps:
        """Those that arrive meanwhile may stay unread."""
        for resources in list(self._unread):
            if resources in self._unread:
                del self._unread[resources]
                self._read_report(resources)
                yield

    @property
    def has_unread_reports(self) -> bool:
        return bool(self._unread)

    def schedulable(self) -> Sliced[list[NodeResources]]:
        yield from self.read_reports()
        return [each for each in self.not_draining() if each.is_reconciled]

    def not_draining(self) -> list[NodeResources]:
        return [each for each in self.by_node.values() if not each.is_draining]

    def are_usable(self, nodes: Iterable[NodeResources]) -> bool:
        """Of those that were chosen some steps ago."""
        return all(self.by_node.get(each.id) is each and not each.is_draining for each in nodes)

    def offer_implicit(self, names: frozenset[str]) -> None:
        if names != self.implicit_names:
            self.implicit_names = names
            self._unread.update(dict.fromkeys(self.by_node.values()))

    def hold(self, node_id: bytes, group: PlacedGroup, indexes: Sequence[int]) -> None:
        resources = self.by_node[node_id]
        self.serial += 1
        for need, alike in groupby(indexes, key=group.needs.__getitem__):
            bundle_ids = [(group.id, index) for index in alike]
            resources.bundles.update(dict.fromkeys(bundle_ids, (need.shape, self.serial)))
            resources.unreported.update(dict.fromkeys(bundle_ids, math.inf))
            shapes.add(resources.held, need.shape, len(bundle_ids))
        resources.changed()
        self._bundle_count += len(indexes)

    def committed(self, node_id: bytes, group_id: bytes, indexes: Iterable[int]) -> None:
        if resources := self.by_node.get(node_id):
            timeout = self._env.ray.ray_syncer_message_refresh_interval_ms / 1000
            deadline = self._env.clock.monotonic() + timeout
            for index in indexes:
                if (bundle_id := (group_id, index)) in resources.unreported:
                    resources.unreported[bundle_id] = deadline

    def start_return(self, node_id: bytes, group_id: bytes, indexes: list[int]) -> None:
        if resources := self.by_node.get(node_id):
            bundle_ids = zip(repeat(group_id), indexes)
            resources.returning.update(filter(resources.bundles.__contains__, bundle_ids))

    def release(self, node_id: bytes, group_id: bytes, indexes: Iterable[int]) -> None:
        if (resources := self.by_node.get(node_id)) is None:
            return
        freed: shapes.Amounts = {}
        count = len(resources.bundles)
        for index in indexes:
            if held := resources.bundles.pop(bundle_id := (group_id, index), None):
                resources.unreported.pop(bundle_id, None)
                resources.returning.discard(bundle_id)
                shapes.add(freed, held[0])
        if released := count - len(resources.bundles):
            shapes.add(resources.held, freed.items(), -1)
            resources.changed()
            self._bundle_count -= released
            self.gained(freed)

    def gained(self, names: Iterable[str]) -> None:
        """There may be more of these than there was."""
        self.serial += 1
        for name in names:
            self._gained_at[name] = self.serial
        self._changed()

    def gained_since(self, serial: int, names: Iterable[str]) -> bool:
        return self.layout_serial > serial or any(
            self._gained_at.get(name, 0) > serial for name in names
        )

    def layout_changed(self) -> None:
        self.serial += 1
        self.layout_serial = self.serial
        self._gained_at.clear()
        self._changed()

    def sweep(self) -> Steps:
        now = self._env.clock.monotonic()
        for resources in list(self.by_node.values()):
            yield
            overdue = [key for key, deadline in resources.unreported.items() if deadline < now]
            self._now_reported(resources, overdue)

    def _read_report(self, resources: NodeResources) -> None:
        report = resources.latest()
        total = plain_amounts(report.resources_total)
        available = plain_amounts(report.resources_available)
        for name in self.implicit_names:
            total[name] = shapes.UNIT
            if name not in report.resources_available:
                available[name] = shapes.UNIT
        labels = dict(report.labels) or resources.labels
        layout = (total, labels, report.is_draining)
        if layout != (resources.total, resources.labels, resources.reports_draining):
            resources.total, resources.labels, resources.reports_draining = layout
            self.layout_changed()
            resources.changed_at = self.serial
        before, resources.available = resources.available, available
        if more := [name for name, amount in available.items() if amount > before.get(name, 0)]:
            self.gained(more)
        shown = [
            (group_id, index)
            for group_id, index in resources.unreported
            if f"bundle_group_{index}_{group_id.hex()}" in report.resources_total
        ]
        self._now_reported(resources, shown)
        resources.changed()

    def _now_reported(self, resources: NodeResources, bundle_ids: list[BundleId]) -> None:
        if bundle_ids:
            for bundle_id in bundle_ids:
                del resources.unreported[bundle_id]
            resources.changed()
            self.gained({name for each in bundle_ids for name, _ in resources.bundles[each][0]})

    def add_node(self, node: Node) -> None:
        resources = self.by_node[node.id] = NodeResources(node, self._device_names)
        if self.implicit_names:
            self._read_report(resources)
        self.layout_changed()
        resources.changed_at = self.serial

    def remove_node(self, node: Node) -> list[bytes]:
        """Returns the ids of the groups that had bundles there."""
        resources = self.by_node.pop(node.id)
        self._unread.pop(resources, None)
        self._bundle_count -= len(resources.bundles)
        self._report_bytes -= len(resources.report or b"")
        self.layout_changed()
        return list(dict.fromkeys(group_id for group_id, _ in resources.bundles))

    def _usage(self) -> Usage:
        size = len(self.by_node) * _NODE_BYTES + self._bundle_count * _BUNDLE_BYTES
        size += len(self.by_node) * len(self.implicit_names) * _IMPLICIT_BYTES
        return Usage(len(self.by_node), size + self._report_bytes)

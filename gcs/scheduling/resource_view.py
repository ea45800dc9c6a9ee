"""What each node has, and has free.

Raylets report late, so a node's free amount is the lesser of two figures: its last report minus
the bundles that the report does not show yet, and its total minus all our bundles on it.
"""

import re
from collections.abc import Callable, Iterable, Mapping

from gcs import ids
from gcs.memory.ledger import Usage
from gcs.protos.syncer_pb2 import ResourceViewSyncMessage
from gcs.scheduling import shapes
from gcs.scheduling.shapes import Amounts, Shape
from gcs.tables.nodes import Node
from gcs.tables.ports import Environment
from gcs.tables.resumable import Steps

BundleId = tuple[bytes, int]

_NODE_BYTES = 2500
_BUNDLE_BYTES = 250
_GROUP_SUFFIX = len("_group_") + 2 * ids.GROUP
_BUNDLE_SUFFIX = re.compile(r"_group_(\d+_)?[0-9a-f]{36}$")


def _is_bundle_resource(name: str) -> bool:
    """Such as `CPU_group_0_<group id>`, which a raylet derives from a committed bundle."""
    return len(name) > _GROUP_SUFFIX and _BUNDLE_SUFFIX.search(name) is not None


def _plain_amounts(resources: Mapping[str, float]) -> Amounts:
    names = [name for name in resources if not _is_bundle_resource(name)]
    return shapes.to_amounts((name, resources[name]) for name in names)


class NodeResources:
    __slots__ = (
        "_free",
        "_outside_bundles",
        "available",
        "bundles",
        "changed_at",
        "draining",
        "held",
        "labels",
        "node",
        "report",
        "returning",
        "total",
        "unreported",
    )

    def __init__(self, node: Node) -> None:
        info = node.info()
        self.node = node
        self.report: bytes | None = None
        self.total = self.available = _plain_amounts(info.resources_total)
        self.labels = dict(info.labels)
        self.draining = False
        self.changed_at = 0
        """The serial at which it joined, or its totals, labels or draining last changed."""
        self.bundles: dict[BundleId, tuple[Shape, int]] = {}
        """Each with the serial at which it was put here."""
        self.held: Amounts = {}
        self.unreported: dict[BundleId, float] = {}
        """Each with the time after which we trust the reports anyway."""
        self.returning: set[BundleId] = set()
        """Those that the raylet has been asked to remove."""
        self._free: Amounts | None = None
        self._outside_bundles: tuple[bytes | None, Amounts] = None, {}

    @property
    def is_leaving(self) -> bool:
        return self.draining or self.node.drain is not None

    @property
    def free(self) -> Amounts:
        if self._free is None:
            free = dict(self.available)
            for bundle_id in self.unreported:
                shapes.add(free, self.bundles[bundle_id][0], -1)
            for name, amount in self.held.items():
                free[name] = min(free.get(name, 0), self.total.get(name, 0) - amount)
            self._free = free
        return self._free

    def free_once_settled(self) -> Amounts:
        """What will be free when our removals are done and the reports have caught up."""
        outside = dict(self._used_outside_bundles())
        for bundle_id in self.unreported:  # One that is only prepared looks like any other use.
            shapes.add(outside, self.bundles[bundle_id][0], -1)
        free = dict(self.total)
        shapes.add(free, ((name, used) for name, used in outside.items() if used > 0), -1)
        shapes.add(free, self.held.items(), -1)
        for bundle_id in self.returning:
            shapes.add(free, self.bundles[bundle_id][0])
        return free

    def _used_outside_bundles(self) -> Amounts:
        """A report names the bundles that it counts, so this holds however stale it is."""
        if self._outside_bundles[0] is not self.report:
            report = self.latest()
            used = _plain_amounts(report.resources_total)
            shapes.add(used, _plain_amounts(report.resources_available).items(), -1)
            for name, amount in shapes.to_amounts(report.resources_total.items()).items():
                if name[-_GROUP_SUFFIX:].startswith("_group_") and name[:-_GROUP_SUFFIX] in used:
                    used[name[:-_GROUP_SUFFIX]] -= amount
            self._outside_bundles = self.report, used
        return self._outside_bundles[1]

    def changed(self) -> None:
        self._free = None

    def latest(self) -> ResourceViewSyncMessage:
        """The last report or, before the first, what the node registered with."""
        if self.report is not None:
            return ResourceViewSyncMessage.FromString(self.report)
        total = self.node.info().resources_total
        return ResourceViewSyncMessage(resources_total=total, resources_available=total)


class ResourceView:
    """Reports are only read when a placement needs them."""

    def __init__(self, env: Environment) -> None:
        self._env = env
        self.by_node: dict[bytes, NodeResources] = {}
        self._unread: dict[NodeResources, None] = {}
        self._gained_at: dict[str, int] = {}
        self._bundle_count = self._report_bytes = 0
        self.serial = 0
        self.layout_serial = 0
        """The serial at which nodes, totals, labels or draining last changed."""
        self.on_change: Callable[[], object] = lambda: None
        env.ledger.open("resource_view", self._usage)

    def apply_report(self, node_id: bytes, report: bytes) -> None:
        resources = self.by_node[node_id]
        self._report_bytes += len(report) - len(resources.report or b"")
        resources.report = report
        self._unread[resources] = None
        self.on_change()

    def read_reports(self) -> None:
        unread, self._unread = self._unread, {}
        for resources in unread:
            self._read_report(resources)

    def schedulable(self) -> list[NodeResources]:
        return [each for each in self.staying() if each.node.settled]

    def staying(self) -> list[NodeResources]:
        self.read_reports()
        return [each for each in self.by_node.values() if not each.is_leaving]

    def hold(self, node_id: bytes, bundle_id: BundleId, shape: Shape) -> None:
        resources = self.by_node[node_id]
        self.serial += 1
        resources.bundles[bundle_id] = (shape, self.serial)
        resources.unreported[bundle_id] = float("inf")
        shapes.add(resources.held, shape)
        resources.changed()
        self._bundle_count += 1

    def committed(self, node_id: bytes, bundle_id: BundleId) -> None:
        resources = self.by_node.get(node_id)
        if resources and bundle_id in resources.unreported:
            patience = self._env.ray.ray_syncer_message_refresh_interval_ms / 1000
            resources.unreported[bundle_id] = self._env.clock.monotonic() + patience

    def start_return(self, node_id: bytes, bundle_id: BundleId) -> None:
        if (resources := self.by_node.get(node_id)) and bundle_id in resources.bundles:
            resources.returning.add(bundle_id)

    def release(self, node_id: bytes, bundle_id: BundleId) -> None:
        resources = self.by_node.get(node_id)
        if resources and (held := resources.bundles.pop(bundle_id, None)):
            resources.unreported.pop(bundle_id, None)
            resources.returning.discard(bundle_id)
            shapes.add(resources.held, held[0], -1)
            resources.changed()
            self._bundle_count -= 1
            self.gained(name for name, _ in held[0])

    def gained(self, names: Iterable[str]) -> None:
        """There may be more of these than there was."""
        self.serial += 1
        for name in names:
            self._gained_at[name] = self.serial
        self.on_change()

    def gained_since(self, serial: int, names: Iterable[str]) -> bool:
        return self.layout_serial > serial or any(
            self._gained_at.get(name, 0) > serial for name in names
        )

    def layout_changed(self) -> None:
        self.serial += 1
        self.layout_serial = self.serial
        self._gained_at.clear()
        self.on_change()

    def sweep(self) -> Steps:
        now = self._env.clock.monotonic()
        for resources in list(self.by_node.values()):
            yield
            overdue = [key for key, deadline in resources.unreported.items() if deadline < now]
            self._now_reported(resources, overdue)

    def _read_report(self, resources: NodeResources) -> None:
        report = resources.latest()
        total = _plain_amounts(report.resources_total)
        available = _plain_amounts(report.resources_available)
        labels = dict(report.labels) or resources.labels
        layout = (total, labels, report.is_draining)
        if layout != (resources.total, resources.labels, resources.draining):
            resources.total, resources.labels, resources.draining = layout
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
        for bundle_id in bundle_ids:
            del resources.unreported[bundle_id]
            resources.changed()
            self.gained(name for name, _ in resources.bundles[bundle_id][0])

    def add_node(self, node: Node) -> None:
        resources = self.by_node[node.id] = NodeResources(node)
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
        return Usage(len(self.by_node), size + self._report_bytes)

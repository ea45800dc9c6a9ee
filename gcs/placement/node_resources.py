"""What a node has, and has free.

Raylets report late, so a node's free amount is the lesser of two figures: its last report minus
the bundles that the report does not show yet, and its total minus all our bundles on it.
"""

import re
from collections.abc import Collection, Mapping
from itertools import filterfalse
from typing import Protocol

from gcs.base import ids
from gcs.placement import shapes
from gcs.placement.shapes import Amounts, Shape
from gcs.protos.autoscaler_pb2 import DrainNodeRequest
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.syncer_pb2 import ResourceViewSyncMessage

BundleId = tuple[bytes, int]

_GROUP_SUFFIX = len("_group_") + 2 * ids.GROUP
_BUNDLE_RESOURCE = re.compile(r"_group_(?<=.{8})(\d+_)?[0-9a-f]{36}$", re.DOTALL)
"""Such as `CPU_group_0_<group id>`, which a raylet derives from a committed bundle."""


def plain_amounts(resources: Mapping[str, float]) -> Amounts:
    names = filterfalse(_BUNDLE_RESOURCE.search, resources)
    return shapes.to_amounts((name, resources[name]) for name in names)


class Host(Protocol):
    """What placement knows of a node."""

    id: bytes
    ip: str
    is_head: bool
    reconciled: bool
    drain: DrainNodeRequest | None

    def info(self) -> GcsNodeInfo: ...


class NodeResources:
    __slots__ = (
        "_free",
        "_has_shares",
        "_outside_bundles",
        "available",
        "bundles",
        "changed_at",
        "devices",
        "held",
        "id",
        "labels",
        "node",
        "report",
        "reports_draining",
        "returning",
        "total",
        "unreported",
    )

    def __init__(self, node: Host, device_names: Collection[str] = ("GPU",)) -> None:
        info = node.info()
        self.id = node.id
        self.node = node
        self.report: bytes | None = None
        self.total = self.available = plain_amounts(info.resources_total)
        self.devices = {
            name: self.total[name] // shapes.UNIT for name in device_names if name in self.total
        }
        """How many it has of each resource that comes as devices."""
        self.labels = dict(info.labels)
        self.reports_draining = False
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
        self._has_shares: bool | None = None
        self._outside_bundles: tuple[bytes | None, Amounts] = None, {}

    @property
    def is_reconciled(self) -> bool:
        return self.node.reconciled

    @property
    def is_draining(self) -> bool:
        return self.reports_draining or self.node.drain is not None

    @property
    def free(self) -> Amounts:
        if self._free is None:
            free = dict(self.available)
            for bundle_id in self.unreported:
                shapes.add(free, self.bundles[bundle_id][0], -1)
            for name, amount in self.held.items():
                # A raylet is not told of the implicit resources in its bundles.
                whole = self.available if name.startswith(shapes.IMPLICIT_PREFIX) else self.total
                free[name] = min(free.get(name, 0), whole.get(name, 0) - amount)
            self._free = free
        return self._free

    @property
    def has_shares(self) -> bool:
        """Whether a bundle here holds part of a device."""
        if self._has_shares is None:
            held = (each for shape, _ in self.bundles.values() for each in shape)
            self._has_shares = bool(self.devices) and any(
                amount % shapes.UNIT and name in self.devices for name, amount in held
            )
        return self._has_shares

    def free_after_removals(self) -> Amounts:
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
            used = plain_amounts(report.resources_total)
            shapes.add(used, plain_amounts(report.resources_available).items(), -1)
            for name, amount in shapes.to_amounts(report.resources_total.items()).items():
                if name[-_GROUP_SUFFIX:].startswith("_group_") and name[:-_GROUP_SUFFIX] in used:
                    used[name[:-_GROUP_SUFFIX]] -= amount
            self._outside_bundles = self.report, used
        return self._outside_bundles[1]

    def changed(self) -> None:
        self._free = self._has_shares = None

    def latest(self) -> ResourceViewSyncMessage:
        """The last report or, before the first, what the node registered with."""
        if self.report is not None:
            return ResourceViewSyncMessage.FromString(self.report)
        total = self.node.info().resources_total
        return ResourceViewSyncMessage(resources_total=total, resources_available=total)

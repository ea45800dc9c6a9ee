"""Bounds the lease requests that are open, for each node and shape.

An open request costs forty times as much as an actor that waits here. Those of one shape get the
same answer from a raylet, so a few stand for the rest. A raylet reports only what it was sent, so
the autoscalers are told of the rest from here.
"""

import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from gcs.base.ledger import Ledger, Usage
from gcs.protos.actors_pb2 import TaskSpec
from gcs.protos.resources_pb2 import ResourceDemand

T = TypeVar("T")

_OPEN_PER_SHAPE = 64
_LINE_BYTES, _WAITING_BYTES = 900, 400


def shape_of(spec: TaskSpec) -> int:
    """Covers all that can keep one lease waiting while another is granted."""
    shape = TaskSpec(
        job_id=spec.job_id,
        required_resources=spec.required_resources,
        required_placement_resources=spec.required_placement_resources,
        runtime_env_info=spec.runtime_env_info,
        scheduling_strategy=spec.scheduling_strategy,
        label_selector=spec.label_selector,
        fallback_strategy=spec.fallback_strategy,
    ).SerializeToString(deterministic=True)
    return zlib.crc32(shape) << 32 | zlib.adler32(shape)  # Unlike `hash`, the same in each run.


class LeaseLine(Generic[T]):
    """The requests of one shape for one node."""

    __slots__ = ("demand", "node_id", "open", "shape", "waiting")

    def __init__(self, node_id: bytes, shape: int) -> None:
        self.node_id = node_id
        self.shape = shape
        self.open = 0
        self.waiting: OrderedDict[T, None] = OrderedDict()
        self.demand = b""

    @property
    def has_room(self) -> bool:
        return self.open < _OPEN_PER_SHAPE


class LeaseQueue(Generic[T]):
    def __init__(self, ledger: Ledger, asked: Callable[[bytes], object]) -> None:
        """`asked` is told of each node whose raylet is to find a place for an actor."""
        self._asked = asked
        self._by_node: dict[bytes, dict[int, LeaseLine[T]]] = {}
        self._lines = self._waiting = 0
        ledger.open("waiting_leases", self._usage)

    def line(self, node_id: bytes, shape: int) -> LeaseLine[T]:
        """The caller must open a request in it, or wait in it."""
        self._asked(node_id)
        lines = self._by_node.setdefault(node_id, {})
        if shape not in lines:
            lines[shape] = LeaseLine(node_id, shape)
            self._lines += 1
        return lines[shape]

    def lines_for(self, node_id: bytes) -> list[LeaseLine[T]]:
        return list(self._by_node.get(node_id, {}).values())

    def wait(self, line: LeaseLine[T], request: T, spec: TaskSpec) -> None:
        line.demand = line.demand or _demand_of(spec)
        line.waiting[request] = None
        self._waiting += 1

    def leave(self, line: LeaseLine[T], request: T) -> None:
        """It stops waiting or, if it was open, is answered."""
        if request in line.waiting:
            del line.waiting[request]
            self._waiting -= 1
        else:
            line.open -= 1
        if not line.open and not line.waiting:
            lines = self._by_node[line.node_id]
            del lines[line.shape]
            self._lines -= 1
            if not lines:
                del self._by_node[line.node_id]

    def unsent_demand(self, node_id: bytes) -> Iterator[ResourceDemand]:
        for line in self.lines_for(node_id):
            if line.waiting and line.demand:
                demand = ResourceDemand.FromString(line.demand)
                demand.backlog_size = len(line.waiting)
                yield demand

    def _usage(self) -> Usage:
        return Usage(self._waiting, self._lines * _LINE_BYTES + self._waiting * _WAITING_BYTES)


def _demand_of(spec: TaskSpec) -> bytes:
    """As a raylet reports it. No new node helps an actor that asks for a certain one."""
    if spec.scheduling_strategy.HasField("node_affinity_scheduling_strategy"):
        return b""
    fallbacks = (option.label_selector for option in spec.fallback_strategy.options)
    return ResourceDemand(
        shape=spec.required_placement_resources or spec.required_resources,
        label_selectors=[spec.label_selector, *fallbacks],
    ).SerializeToString()

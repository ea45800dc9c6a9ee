"""The demand that is queued on raylets. They are only asked while someone reads the answer."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from gcs.base.ledger import Usage
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import RAYLET, parse_reply
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.protos.peers_pb2 import GetResourceLoadReply
from gcs.protos.resources_pb2 import ResourceDemand, ResourcesData

_LONGEST_WAIT_SECONDS = 1.0
_CALL_TIMEOUT_SECONDS = 30.0
_CALLS_AT_ONCE = 256
_CALLS_PER_SECOND = 500
_SAVED_SECONDS = 1.0
_PAUSE_SECONDS = 0.05
_ENTRY_BYTES = 200


class Loads:
    def __init__(
        self,
        env: Environment,
        nodes: Nodes,
        unsent: Callable[[bytes], Iterable[ResourceDemand]],
        has_demand: Callable[[bytes], object],
    ) -> None:
        """`unsent` gives the demand that we hold back from a node. `has_demand` is told of each
        node that reports some."""
        self._has_demand = has_demand
        self._asked_until = float("-inf")
        """When the calls made so far would have been made, at the highest rate."""
        self._next_calls: Cancellable | None = None
        self._unsent = unsent
        self._env = env
        self._nodes = nodes
        self._latest: dict[bytes, tuple[bytes, float]] = {}
        self._asking: dict[bytes, Cancellable] = {}
        self._unasked: OrderedDict[bytes, None] = OrderedDict()
        self._awaited: set[bytes] = set()
        self._readers: list[Callable[[], object]] = []
        self._deadline: Cancellable | None = None
        self._fresh_until = float("-inf")
        self._bytes = 0
        env.ledger.open("loads", lambda: Usage(len(self._latest), self._bytes))

    def when_fresh(self, reader: Callable[[], object]) -> None:
        """Call `reader` once the loads are no older than Ray's polling period, or in 1 s."""
        clock = self._env.clock
        if not self._readers and clock.monotonic() < self._fresh_until:
            reader()
            return
        self._readers.append(reader)
        if len(self._readers) == 1:
            period = self._env.ray.gcs_pull_resource_loads_period_milliseconds / 1000
            self._fresh_until = clock.monotonic() + period
            # A node that still owes the last answer is not waited for again.
            due = (each for each in self._nodes.alive if each not in self._asking)
            self._unasked.update(dict.fromkeys(due))  # Those that the last round left go first.
            self._deadline = clock.call_later(_LONGEST_WAIT_SECONDS, self._give_up_waiting)
            self._ask_more()

    def of(self, node_id: bytes) -> tuple[ResourcesData, float] | None:
        """A node's last answer, and its age in seconds."""
        if (entry := self._latest.get(node_id)) is None:
            return None
        load = ResourcesData.FromString(entry[0])
        _add_backlog(load, self._unsent(node_id))
        return load, self._env.clock.monotonic() - entry[1]

    def all(self) -> Iterator[ResourcesData]:
        for row, _ in list(self._latest.values()):
            yield ResourcesData.FromString(row)

    def _ask_more(self) -> None:
        now = self._env.clock.monotonic()
        while self._unasked and len(self._awaited) < _CALLS_AT_ONCE and not self._next_calls:
            if self._asked_until > now:
                self._next_calls = self._env.clock.call_later(_PAUSE_SECONDS, self._pause_ended)
                break
            self._asked_until = max(self._asked_until, now - _SAVED_SECONDS) + 1 / _CALLS_PER_SECOND
            node = self._nodes.alive.get(self._unasked.popitem(last=False)[0])
            if node and node.id not in self._asking:
                self._awaited.add(node.id)
                self._asking[node.id] = self._env.peers.call(
                    node.address,
                    RAYLET + "GetResourceLoad",
                    b"",
                    partial(self._answered, node.id),
                    CallKind.PROBE,
                    _CALL_TIMEOUT_SECONDS,
                )
        if not self._awaited and not self._unasked:
            self._serve_readers()

    def _pause_ended(self) -> None:
        self._next_calls = None
        self._ask_more()

    def _answered(self, node_id: bytes, reply: PeerReply) -> None:
        del self._asking[node_id]
        if answer := parse_reply(reply, GetResourceLoadReply):
            self._forget(node_id)
            if answer.resources.node_id == node_id:  # Or another raylet has taken its port.
                self._nodes.alive[node_id].last_heard = self._env.clock.monotonic()
            if answer.resources.resource_load_by_shape.resource_demands:
                self._has_demand(node_id)
            answer.resources.node_id = node_id
            row = answer.resources.SerializeToString()
            self._latest[node_id] = row, self._env.clock.monotonic()
            self._bytes += len(row) + _ENTRY_BYTES
        self._stop_awaiting(node_id)

    def _stop_awaiting(self, node_id: bytes) -> None:
        if node_id in self._awaited:
            self._awaited.remove(node_id)
            self._ask_more()

    def _give_up_waiting(self) -> None:
        self._serve_readers()
        self._awaited.clear()
        self._ask_more()

    def _serve_readers(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        readers, self._readers, self._deadline = self._readers, [], None
        for reader in readers:
            reader()

    def _forget(self, node_id: bytes) -> None:
        if entry := self._latest.pop(node_id, None):
            self._bytes -= len(entry[0]) + _ENTRY_BYTES

    def remove_node(self, node: Node) -> None:
        self._forget(node.id)
        if call := self._asking.pop(node.id, None):
            call.cancel()
        self._stop_awaiting(node.id)


def _add_backlog(load: ResourcesData, unsent: Iterable[ResourceDemand]) -> None:
    """A raylet has one entry for a shape, and readers may rely on that."""
    reported = load.resource_load_by_shape.resource_demands
    for demand in unsent:
        kind = demand.shape, demand.label_selectors
        if same := next((e for e in reported if (e.shape, e.label_selectors) == kind), None):
            same.backlog_size += demand.backlog_size
        else:
            reported.append(demand)


class DemandTotals:
    """Sums the queues of many nodes by shape and label selectors."""

    def __init__(self) -> None:
        self._by_kind: dict[bytes, ResourceDemand] = {}

    def add(self, load: ResourcesData) -> None:
        for demand in load.resource_load_by_shape.resource_demands:
            kind = ResourceDemand(shape=demand.shape, label_selectors=demand.label_selectors)
            total = self._by_kind.setdefault(kind.SerializeToString(deterministic=True), kind)
            total.num_ready_requests_queued += demand.num_ready_requests_queued
            total.num_infeasible_requests_queued += demand.num_infeasible_requests_queued
            total.backlog_size += demand.backlog_size

    def __iter__(self) -> Iterator[ResourceDemand]:
        return iter(self._by_kind.values())

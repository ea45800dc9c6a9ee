"""The live nodes: their rows and their publications."""

import logging

from google.protobuf.message import DecodeError

from gcs.base.ledger import Usage
from gcs.base.wire import Field
from gcs.cluster import rows
from gcs.cluster.nodes.record import Node, liveness_row
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.rows import RowLoader
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.ports.transitions import Move
from gcs.protos import autoscaler_pb2, pubsub_pb2
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.nodes_pb2 import GcsNodeInfo, GetAllNodeAddressAndLivenessReply

log = logging.getLogger(__name__)

ADDRESSES = Field(GetAllNodeAddressAndLivenessReply, "node_info_list")
_NODE_BYTES = 1900
_DRAIN_PREFIX = b"drain/"
_LONGEST_DRAIN_MESSAGE = 4000
_MISSED_HEARTBEATS = "health check failed due to missing too many heartbeats"


class Nodes:
    def __init__(self, env: Environment, publishers: Publishers) -> None:
        self._env = env
        self._publishers = publishers
        self.alive: dict[bytes, Node] = {}
        self._row_bytes = 0
        self._in_order: list[Node] | None = None
        self._addresses: bytes | None = None
        env.ledger.open(
            "nodes", lambda: Usage(len(self.alive), len(self.alive) * _NODE_BYTES + self._row_bytes)
        )

    def load(self, loader: RowLoader) -> None:
        def load_row(key: bytes, info: GcsNodeInfo) -> None:
            rows.require_key(key, info.node_id)
            if info.state == GcsNodeInfo.ALIVE:
                node = self.alive[key] = Node(info, reconciled=False)
                self._row_bytes += len(node.row)
            else:
                loader.note_ended(Table.NODES, key, info.end_time_ms)

        loader.read(Table.NODES, GcsNodeInfo, load_row)
        for key, row in self._env.store.items(Table.META, _DRAIN_PREFIX):
            if node := self.alive.get(key.removeprefix(_DRAIN_PREFIX)):
                try:
                    node.drain = autoscaler_pb2.DrainNodeRequest.FromString(row)
                except DecodeError as error:
                    loader.note_bad(Table.META, key, str(error))

    def resume(self) -> None:
        for key in self._env.store.keys(Table.META, _DRAIN_PREFIX):
            if key.removeprefix(_DRAIN_PREFIX) not in self.alive:
                self._env.store.delete(Table.META, key)
        for node in self.alive.values():
            self._env.peers.keep(node.address)

    def in_order(self) -> list[Node]:
        """The live ones. The list never changes."""
        if self._in_order is None:
            self._in_order = list(self.alive.values())
        return self._in_order

    def addresses(self) -> bytes:
        """The listing of the live ones that every raylet and driver fetches as it starts."""
        if self._addresses is None:
            self._addresses = ADDRESSES.repeated(each.liveness_row for each in self.alive.values())
        return self._addresses

    def is_dead(self, node_id: bytes) -> bool:
        """Known to be dead. A node that we never heard of is neither alive nor dead."""
        return node_id not in self.alive and self._env.store.size(Table.NODES, node_id) is not None

    def death_info(self, node_id: bytes) -> NodeDeathInfo:
        info = rows.load(self._env.store, Table.NODES, node_id, GcsNodeInfo)
        return info.death_info if info else NodeDeathInfo()

    def register(self, info: GcsNodeInfo, peer: bytes) -> Node:
        info.state = GcsNodeInfo.ALIVE
        if node := self.alive.get(info.node_id):
            self._remove_description(node)
            node.describe(info)
            self._add_description(node)
            self._addresses = None
        else:
            node = self.alive[info.node_id] = Node(info, reconciled=True)
            self._add_description(node)
            self._in_order = None
            if self._addresses is not None:
                self._addresses += ADDRESSES.frame(node.liveness_row)
            log.info("Node %s at %s joined.", node.id.hex(), node.address)
            self._env.journal.note(node.id, "joined the cluster")
            if self._env.observe:
                self._env.observe(info, Move.FIRST)
        node.connected(peer)
        self._env.store.put(Table.NODES, node.id, node.row)
        self._publish(node.id, node.row, node.liveness_row)
        return node

    def start_draining(self, node: Node, request: autoscaler_pb2.DrainNodeRequest) -> None:
        """The notice is stored, since it comes only once."""
        if self._env.observe and not node.drain:
            self._env.observe(node.info(), Move.DRAINING)
        node.drain = autoscaler_pb2.DrainNodeRequest(
            reason=request.reason,
            reason_message=request.reason_message[:_LONGEST_DRAIN_MESSAGE],
            deadline_timestamp_ms=request.deadline_timestamp_ms,
        )
        self._env.store.put(Table.META, _DRAIN_PREFIX + node.id, node.drain.SerializeToString())

    def cause_of_silence(self, node: Node) -> NodeDeathInfo:
        drain = node.drain
        if (
            drain
            and drain.reason == autoscaler_pb2.DRAIN_NODE_REASON_PREEMPTION
            and 0 < drain.deadline_timestamp_ms < self._env.clock.now_ms()
        ):
            reason, message = NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED, drain.reason_message
        else:
            reason, message = NodeDeathInfo.UNEXPECTED_TERMINATION, _MISSED_HEARTBEATS
        return NodeDeathInfo(reason=reason, reason_message=message)

    def remove(self, node_id: bytes, death: NodeDeathInfo) -> Node | None:
        if (node := self.alive.pop(node_id, None)) is None:
            return None
        self._in_order = self._addresses = None
        now = self._env.clock.now_ms()
        delta = GcsNodeInfo(
            node_id=node_id, state=GcsNodeInfo.DEAD, end_time_ms=now, death_info=death
        )
        info = node.info()
        info.MergeFrom(delta)
        self._env.store.put(Table.NODES, node_id, info.SerializeToString(), ended_ms=now)
        if self._env.observe:
            self._env.observe(info, Move.ORDINARY)
        if node.drain:
            self._env.store.delete(Table.META, _DRAIN_PREFIX + node_id)
        log.info("Node %s at %s is gone: %s", node_id.hex(), node.address, death.reason_message)
        self._env.journal.note(node_id, f"died: {death.reason_message}")
        if death.reason == NodeDeathInfo.UNEXPECTED_TERMINATION:
            self._announce_unexpected_death(node, death)
        self._publish(node_id, delta.SerializeToString(), liveness_row(delta))
        return node

    def disconnect(self, node: Node) -> None:
        """The last step of its death."""
        self._remove_description(node)
        is_shared = any(other.peer == node.peer for other in self.alive.values())
        self._publishers.raylet_died(node.id, b"" if is_shared else node.peer)

    def _add_description(self, node: Node) -> None:
        self._row_bytes += len(node.row)
        self._env.peers.keep(node.address)

    def _remove_description(self, node: Node) -> None:
        self._row_bytes -= len(node.row)
        self._env.peers.release(node.address)

    def _publish(self, node_id: bytes, row: bytes, liveness: bytes) -> None:
        publish = self._publishers.publish
        publish(pubsub_pb2.GCS_NODE_INFO_CHANNEL, node_id, row)
        publish(pubsub_pb2.GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL, node_id, liveness)

    def _announce_unexpected_death(self, node: Node, death: NodeDeathInfo) -> None:
        why = "the control store has missed too many heartbeats from it"
        if death.reason_message != _MISSED_HEARTBEATS:
            why = death.reason_message
        # Clients take the sixth word for the id.
        message = (
            f"Ray has lost node ID {node.id.hex()} (address {node.ip}, name {node.name}): "
            f"{why}. Its raylet may have crashed, run out of memory or been cut off."
        )
        self._publishers.warn_drivers("node_removed", message, key=node.id)
        self._env.counters["node_failures"] += 1
        if self._env.events:
            fields = {"node_id": node.id.hex(), "ip": node.ip}
            self._env.events.write("ERROR", "RAY_NODE_REMOVED", message, fields)

"""Cluster membership."""

import logging
from collections.abc import Callable

from gcs import ids
from gcs.memory.ledger import Usage
from gcs.memory.scope import OwnerScope
from gcs.protos import autoscaler_pb2, pubsub_pb2
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.nodes_pb2 import GcsNodeAddressAndLiveness, GcsNodeInfo
from gcs.tables import rows
from gcs.tables.ports import Environment, Table
from gcs.tables.pubsub.publishers import Publishers

log = logging.getLogger(__name__)

_NODE_BYTES = 1800
_MISSED_HEARTBEATS = "health check failed due to missing too many heartbeats"


class Node:
    __slots__ = (
        "_when_connected",
        "address",
        "drain",
        "id",
        "ip",
        "is_head",
        "last_heard",
        "liveness_row",
        "name",
        "peer",
        "row",
        "scope",
        "settled",
    )

    def __init__(self, info: GcsNodeInfo, *, settled: bool) -> None:
        self.id = ids.require(info.node_id, ids.NODE, "node_id")
        self.scope = OwnerScope()
        self.settled = settled
        """False after our restart, until the raylet has let go of what we no longer know."""
        self.drain: autoscaler_pb2.DrainNodeRequest | None = None
        self.last_heard = float("-inf")
        self.peer = b""
        """The raylet's connection to this server, once it has made one."""
        self._when_connected: list[Callable[[], object]] | None = None if settled else []
        self.describe(info)

    def describe(self, info: GcsNodeInfo) -> None:
        self.ip = info.node_manager_address
        self.address = ids.endpoint(self.ip, info.node_manager_port)
        self.name = info.node_name
        self.is_head = info.is_head_node
        self.row = info.SerializeToString()
        self.liveness_row = liveness_row(info)

    @property
    def has_connected(self) -> bool:
        return self._when_connected is None

    def when_connected(self, action: Callable[[], object]) -> None:
        """A raylet obeys anyone who has the token, even a server that was started on a backup.
        Only its connecting here shows that we are its server."""
        if self._when_connected is None:
            action()
        else:
            self._when_connected.append(action)

    def connected(self, peer: bytes) -> None:
        self.peer = peer
        actions, self._when_connected = self._when_connected, None
        for action in actions or ():
            action()

    def info(self) -> GcsNodeInfo:
        return GcsNodeInfo.FromString(self.row)


def liveness_row(info: GcsNodeInfo) -> bytes:
    return GcsNodeAddressAndLiveness(
        node_id=info.node_id,
        node_manager_address=info.node_manager_address,
        node_manager_port=info.node_manager_port,
        object_manager_port=info.object_manager_port,
        state="ALIVE" if info.state == GcsNodeInfo.ALIVE else "DEAD",
        death_info=info.death_info if info.HasField("death_info") else None,
    ).SerializeToString()


class Nodes:
    def __init__(self, env: Environment, publishers: Publishers) -> None:
        self._env = env
        self._publishers = publishers
        self.alive: dict[bytes, Node] = {}
        self._row_bytes = 0
        self.on_unexpected_death: list[Callable[[Node, str], object]] = []
        env.ledger.open(
            "nodes", lambda: Usage(len(self.alive), len(self.alive) * _NODE_BYTES + self._row_bytes)
        )

    def restore(self) -> None:
        rows.restore(self._env, Table.NODES, GcsNodeInfo, self._adopt)

    def is_dead(self, node_id: bytes) -> bool:
        """Known to be dead. A node that we never heard of is neither alive nor dead."""
        return node_id not in self.alive and self._env.store.size(Table.NODES, node_id) is not None

    def death_info(self, node_id: bytes) -> NodeDeathInfo:
        info = rows.load(self._env.store, Table.NODES, node_id, GcsNodeInfo)
        return info.death_info if info else NodeDeathInfo()

    def register(self, info: GcsNodeInfo, peer: bytes) -> Node:
        info.state = GcsNodeInfo.ALIVE
        if node := self.alive.get(info.node_id):
            self._forget_description(node)
            node.describe(info)
            self._note_description(node)
        else:
            node = Node(info, settled=True)
            self._add(node)
            log.info("Node %s at %s joined.", node.id.hex(), node.address)
            self._env.journal.note(node.id, self._env.clock.now_ms(), "joined the cluster")
        node.connected(peer)
        self._env.store.put(Table.NODES, node.id, node.row)
        self._publish(node.id, node.row, node.liveness_row)
        return node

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
        now = self._env.clock.now_ms()
        delta = GcsNodeInfo(
            node_id=node_id, state=GcsNodeInfo.DEAD, end_time_ms=now, death_info=death
        )
        info = node.info()
        info.MergeFrom(delta)
        self._env.store.put(Table.NODES, node_id, info.SerializeToString(), ended_ms=now)
        log.info("Node %s at %s is gone: %s", node_id.hex(), node.address, death.reason_message)
        self._env.journal.note(node_id, now, f"died: {death.reason_message}")
        if death.reason == NodeDeathInfo.UNEXPECTED_TERMINATION:
            self._announce_unexpected_death(node, death)
        self._publish(node_id, delta.SerializeToString(), liveness_row(delta))
        return node

    def disconnect(self, node: Node) -> None:
        """The last step of its death."""
        self._forget_description(node)
        self._publishers.owner_ended(node.id)
        if node.peer and all(other.peer != node.peer for other in self.alive.values()):
            self._publishers.control.connection_doubted(node.peer)

    def _adopt(self, key: bytes, info: GcsNodeInfo) -> None:
        rows.require_key(key, info.node_id)
        if info.state == GcsNodeInfo.ALIVE:
            self._add(Node(info, settled=False))
        else:
            self._env.store.put(Table.NODES, key, info.SerializeToString(), info.end_time_ms)

    def _add(self, node: Node) -> None:
        self.alive[node.id] = node
        self._note_description(node)

    def _note_description(self, node: Node) -> None:
        self._row_bytes += len(node.row)
        self._env.peers.keep(node.address)

    def _forget_description(self, node: Node) -> None:
        self._row_bytes -= len(node.row)
        self._env.peers.release(node.address)

    def _publish(self, node_id: bytes, row: bytes, liveness: bytes) -> None:
        publish = self._publishers.control.publish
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
        for listener in self.on_unexpected_death:
            listener(node, message)

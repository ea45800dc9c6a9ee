"""What we keep in memory of a live node."""

from collections.abc import Callable

from gcs.base import ids
from gcs.cluster.nodes.scope import OwnerScope
from gcs.protos import autoscaler_pb2
from gcs.protos.nodes_pb2 import GcsNodeAddressAndLiveness, GcsNodeInfo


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
        "reconciled",
        "row",
        "scope",
    )

    def __init__(self, info: GcsNodeInfo, *, reconciled: bool) -> None:
        self.id = ids.require(info.node_id, ids.NODE, "node_id")
        self.scope = OwnerScope()
        self.reconciled = reconciled
        """False after our restart, until the raylet has let go of what we no longer know."""
        self.drain: autoscaler_pb2.DrainNodeRequest | None = None
        self.last_heard = float("-inf")
        self.peer = b""
        """The raylet's connection to this server, once it has made one."""
        self._when_connected: list[Callable[[], object]] | None = None if reconciled else []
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

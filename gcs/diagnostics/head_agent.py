"""Where the head node's agent listens. It takes our metrics and our events."""

from typing import NamedTuple

from gcs.base import ids
from gcs.cluster.nodes.nodes import Nodes


class Agent(NamedTuple):
    node_id: bytes
    address: str


class HeadAgent:
    def __init__(self, nodes: Nodes, port_from_flags: int) -> None:
        self._nodes = nodes
        self._port_from_flags = port_from_flags

    def find(self) -> Agent | None:
        head = next((node for node in self._nodes.alive.values() if node.is_head), None)
        if head is None:
            return None
        port = head.info().metrics_agent_port or self._port_from_flags
        return Agent(head.id, ids.endpoint(head.ip, port)) if port > 0 else None

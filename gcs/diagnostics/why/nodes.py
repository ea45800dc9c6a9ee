"""Why a node takes no work, or died."""

from gcs.cluster.actors.table import ActorTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.diagnostics.why.explanation import Explanation, amounts
from gcs.ports.store import Store, Table
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.nodes_pb2 import GcsNodeInfo

_ENDINGS = {
    NodeDeathInfo.EXPECTED_TERMINATION: "It was shut down on purpose",
    NodeDeathInfo.UNEXPECTED_TERMINATION: "It was lost",
    NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED: "Its machine was preempted",
    NodeDeathInfo.AUTOSCALER_DRAIN_IDLE: "The autoscaler removed it for being idle",
}


class NodeExplainer:
    def __init__(self, store: Store, nodes: Nodes, view: ResourceView, actors: ActorTable) -> None:
        self._store = store
        self._nodes = nodes
        self._view = view
        self._actors = actors

    def explain(self, node_id: bytes) -> Explanation:
        info = GcsNodeInfo.FromString(self._store.get(Table.NODES, node_id) or b"")
        node = self._nodes.alive.get(node_id)
        facts = {
            "name": info.node_name,
            "address": info.node_manager_address,
            "role": "head" if info.is_head_node else "",
            "resources": amounts(info.resources_total),
        }
        return Explanation(
            "ALIVE" if node else "DEAD",
            facts,
            self._why_alive(node) if node else _why_dead(info.death_info),
            [(info.start_time_ms, "joined the cluster"), (info.end_time_ms, "died")],
        )

    def _why_alive(self, node: Node) -> list[str]:
        actors = sum(each.node_id == node.id for each in self._actors.by_worker.values())
        bundles = len(self._view.by_node[node.id].bundles)
        lines = [f"It is alive, with {actors} actor(s) and {bundles} bundle(s)."]
        if node.drain:
            reason = node.drain.reason_message or "no reason was given"
            lines.append(f"It is being drained, and takes no new work: {reason}.")
        if not node.reconciled:
            lines.append("It takes no new work until its raylet has caught up with our restart.")
        return lines


def _why_dead(death: NodeDeathInfo) -> list[str]:
    ending = _ENDINGS.get(death.reason, "It ended")
    lines = [f"{ending}: {death.reason_message.rstrip('.') or 'no reason was given'}."]
    if death.reason == NodeDeathInfo.UNEXPECTED_TERMINATION:
        lines.append(
            "Its raylet crashed, was killed or was cut off. See raylet.out on that machine."
        )
    return lines

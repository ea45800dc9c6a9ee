"""Why a node takes no work, or died."""

from gcs.observe.why.account import Account, amounts
from gcs.protos.common_pb2 import NodeDeathInfo
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.tables.cluster import Cluster
from gcs.tables.nodes import Node
from gcs.tables.ports import Table

_ENDINGS = {
    NodeDeathInfo.EXPECTED_TERMINATION: "It was shut down on purpose",
    NodeDeathInfo.UNEXPECTED_TERMINATION: "It was lost",
    NodeDeathInfo.AUTOSCALER_DRAIN_PREEMPTED: "Its machine was preempted",
    NodeDeathInfo.AUTOSCALER_DRAIN_IDLE: "The autoscaler removed it for being idle",
}


def explain_node(cluster: Cluster, node_id: bytes) -> Account:
    info = GcsNodeInfo.FromString(cluster.env.store.get(Table.NODES, node_id) or b"")
    node = cluster.nodes.alive.get(node_id)
    facts = {
        "name": info.node_name,
        "address": info.node_manager_address,
        "role": "head" if info.is_head_node else "",
        "resources": amounts(info.resources_total),
    }
    return Account(
        "ALIVE" if node else "DEAD",
        facts,
        _of_the_living(cluster, node) if node else _of_the_dead(info.death_info),
        [(info.start_time_ms, "joined the cluster"), (info.end_time_ms, "died")],
    )


def _of_the_living(cluster: Cluster, node: Node) -> list[str]:
    actors = sum(each.node_id == node.id for each in cluster.actors.table.by_worker.values())
    bundles = len(cluster.view.by_node[node.id].bundles)
    lines = [f"It is alive, with {actors} actor(s) and {bundles} bundle(s)."]
    if node.drain:
        reason = node.drain.reason_message or "no reason was given"
        lines.append(f"It is being drained, and takes no new work: {reason}.")
    if not node.settled:
        lines.append("It takes no new work until its raylet has caught up with our restart.")
    return lines


def _of_the_dead(death: NodeDeathInfo) -> list[str]:
    ending = _ENDINGS.get(death.reason, "It ended")
    lines = [f"{ending}: {death.reason_message.rstrip('.') or 'no reason was given'}."]
    if death.reason == NodeDeathInfo.UNEXPECTED_TERMINATION:
        lines.append(
            "Its raylet crashed, was killed or was cut off. See raylet.out on that machine."
        )
    return lines

"""Orders a raylet to shut down."""

from collections.abc import Callable

from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.requests import ask_raylet, ignore_reply
from gcs.ports.environment import Environment
from gcs.ports.peers import PeerReply
from gcs.ports.store import Table
from gcs.protos import peers_pb2 as pb


def shut_down(
    env: Environment, node: Node, done: Callable[[PeerReply], object] = ignore_reply
) -> None:
    """The order is stored until the raylet has answered."""

    def answered(reply: PeerReply) -> None:
        env.store.delete(Table.LEASES, shutdown_key(node))
        done(reply)

    env.store.put(Table.LEASES, shutdown_key(node), node.id)
    ask_raylet(env, node, "ShutdownRaylet", pb.ShutdownRayletRequest(graceful=True), answered)


def shutdown_key(node: Node) -> bytes:
    return b"shutdown/" + node.id

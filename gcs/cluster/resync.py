"""Makes a client that has lost control-plane messages fetch the current state instead."""

from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.requests import ask_raylet
from gcs.cluster.pubsub.subscribers import Subscriber
from gcs.cluster.workers.workers import Workers
from gcs.ports.environment import Environment


def resync(env: Environment, nodes: Nodes, workers: Workers, subscriber: Subscriber) -> None:
    worker = workers.live.get(subscriber.owner_id)
    for node in nodes.alive.values():
        if node.id == worker.node_id if worker else node.peer and node.peer == subscriber.peer:
            # On this notice a raylet, and each of its workers, fetches what it subscribed to.
            ask_raylet(env, node, "NotifyGCSRestart", None)

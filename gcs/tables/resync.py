"""Makes a client that has lost control-plane messages fetch the current state instead."""

from gcs.scheduling.requests import ask_raylet
from gcs.tables.nodes import Nodes
from gcs.tables.ports import Environment
from gcs.tables.pubsub.publisher import Publisher
from gcs.tables.pubsub.subscribers import Subscriber
from gcs.tables.workers import Workers


def resync_after_loss(
    env: Environment, publisher: Publisher, nodes: Nodes, workers: Workers
) -> None:
    def resync(subscriber: Subscriber) -> None:
        worker = workers.live.get(subscriber.owner_id)
        for node in nodes.alive.values():
            if node.id == worker.node_id if worker else node.peer and node.peer == subscriber.peer:
                # On this notice a raylet, and each of its workers, fetches what it subscribed to.
                ask_raylet(env, node, "NotifyGCSRestart", None)

    publisher.on_loss = resync

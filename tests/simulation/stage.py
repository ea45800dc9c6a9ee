"""A simulated cluster for scripted tests, with the invariants on and no faults of its own."""

import json

from gcs.base.sliced import run_to_end
from gcs.protos.own_pb2 import Document
from gcs.protos.pubsub_pb2 import RAY_ERROR_INFO_CHANNEL, ErrorTableData
from gcs.server.explaining import build_explainer
from tests.simulation.checks import Checks
from tests.simulation.driver import ActorHandle, Driver, GroupHandle
from tests.simulation.operator import command, explain_wait
from tests.simulation.raylet import Raylet
from tests.simulation.world import World


class Stage(World):
    """Each method that adds something also lets it settle. The head has no resources."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.checks = Checks(self)
        self.warnings = []
        self.on_start.append(self._collect_warnings)
        self._collect_warnings(self.cluster)
        self.head = self.node(is_head=True)
        self.driver = self.job()

    def node(self, labels=None, **resources):
        raylet = Raylet(self, labels, **resources)
        self.run(0.05)
        return raylet

    def job(self, priority=None, movable=False, on=None, namespace=""):
        metadata = {} if priority is None else {"gcs.priority": str(priority)}
        driver = Driver(
            on or self.head, metadata | ({"gcs.rebalance": "true"} if movable else {}), namespace
        )
        self.run(0.05)
        return driver

    def group(self, *bundles, by=None, **options):
        """A bundle is its resources, or a number of CPUs."""
        bundles = [each if isinstance(each, dict) else {"CPU": each} for each in bundles]
        group = GroupHandle(by or self.driver, bundles, **options)
        self.run(0.05)
        return group

    def actor(self, resources=None, by=None, wait=0.3, **options):
        actor = ActorHandle(by or self.driver, resources, **options)
        self.checks.handles[actor.id] = actor
        self.run(wait)
        return actor

    def command(self, method, **arguments):
        """An operator's. Returns its answer, or the text of its error."""
        call = command(self.head, method, **arguments)
        assert self.run_until(lambda: call.reply is not None)
        self.run(0.3)
        reply = call.reply
        return reply if isinstance(reply, str) else json.loads(Document.FromString(reply).json)

    def lose(self, *raylets):
        for raylet in raylets:
            raylet.leave()
        self.run(0.05)

    def why(self, group):
        return " ".join(explain_wait(self, group.record))

    def why_actor(self, actor):
        steps = build_explainer(self.env, self.cluster).explain(actor.id.hex())
        return " ".join(run_to_end(steps)["why"])

    def settle(self, seconds=60):
        self.run(seconds)
        self.checks.converged()

    def _collect_warnings(self, cluster):
        def publish(channel, key, payload):
            if channel == RAY_ERROR_INFO_CHANNEL:
                error = ErrorTableData.FromString(payload)
                self.warnings.append((error.job_id, error.error_message))

        cluster.publishers.logs.publish = publish


def states(*handles):
    return [each.state for each in handles]

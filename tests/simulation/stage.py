"""A simulated cluster for scripted tests, with the invariants on and no faults of its own."""

from gcs.diagnostics.why.lookup import Explainer
from gcs.protos.pubsub_pb2 import RAY_ERROR_INFO_CHANNEL, ErrorTableData
from tests.simulation.checks import Checks
from tests.simulation.driver import ActorHandle, Driver, GroupHandle
from tests.simulation.operator import explain_wait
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

    def job(self, priority=None, movable=False, on=None):
        metadata = {} if priority is None else {"gcs.priority": str(priority)}
        driver = Driver(on or self.head, metadata | ({"gcs.rebalance": "true"} if movable else {}))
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

    def lose(self, *raylets):
        for raylet in raylets:
            raylet.leave()
        self.run(0.05)

    def why(self, group):
        return " ".join(explain_wait(self, group.record))

    def why_actor(self, actor):
        cluster = self.cluster
        parts = cluster.actor_table, cluster.group_table, cluster.group_scheduler
        explainer = Explainer(self.env, cluster.nodes, cluster.view, *parts)
        return " ".join(explainer.explain(actor.id.hex())["why"])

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

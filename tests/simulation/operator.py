"""What `gcs rebalance` and `gcs why` ask of the server."""

from gcs.diagnostics.why.group_waits import GroupWaits
from gcs.services.catalog import rebalance_service
from gcs.services.rebalance import MoveArguments, PlanArguments


def plan(world, strategy, **options):
    steps = rebalance_service(world.cluster).plan(PlanArguments(strategy, **options), None)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def move(world, planned):
    """Returns the server's refusal, if any."""
    arguments = MoveArguments(planned["actor_id"], planned["source"], planned["target"])
    refusal = rebalance_service(world.cluster).move(arguments, None)["refusal"]
    world.note("move refused" if refusal else "move", planned["actor_id"][:8])
    return refusal


def explain_wait(world, group):
    cluster = world.cluster
    waits = GroupWaits(world.settings, cluster.view, cluster.group_table, cluster.group_scheduler)
    return waits.explain(group)

"""What `gcs rebalance` asks of the server."""

from gcs.services.rebalance import MoveArguments, PlanArguments, RebalanceService


def plan(world, strategy, **options):
    steps = RebalanceService(world.cluster).plan(PlanArguments(strategy, **options), None)
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def move(world, planned):
    """Returns the server's refusal, if any."""
    arguments = MoveArguments(planned["actor_id"], planned["source"], planned["target"])
    refusal = RebalanceService(world.cluster).move(arguments, None)["refusal"]
    world.note("move refused" if refusal else "move", planned["actor_id"][:8])
    return refusal

"""What the operator's commands ask of the server."""

import json

from gcs.base.sliced import run_to_end
from gcs.protos.own_pb2 import Document
from gcs.server.explaining import build_group_waits
from gcs.services.catalog import rebalance_service
from gcs.services.rebalance import PlanArguments


def plan(world, strategy, **options):
    steps = rebalance_service(world.env, world.cluster).plan(
        PlanArguments(strategy, **options), None
    )
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def move(world, planned):
    """Returns the server's refusal, if any."""
    move_ids = (bytes.fromhex(planned[name]) for name in ("actor_id", "source", "target"))
    refusal = run_to_end(rebalance_service(world.env, world.cluster).move(*move_ids))["refusal"]
    world.note("move refused" if refusal else "move", planned["actor_id"][:8])
    return refusal


def explain_wait(world, group):
    return run_to_end(build_group_waits(world.env, world.cluster).explain(group))


def command(sender, method, **arguments):
    call = sender.ask(method, Document(json=json.dumps(arguments)))
    call.may_fail = True
    return call

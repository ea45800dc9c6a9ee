"""Why an actor waits, or died."""

import re

from gcs import ids
from gcs.observe.owners import name_node
from gcs.observe.why.account import Account, amounts, job_line
from gcs.observe.why.group_waits import amount_of, explain_wait
from gcs.observe.why.node_labels import hard_rules
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec
from gcs.scheduling import labels, shapes
from gcs.scheduling.resource_view import NodeResources
from gcs.tables.actors import causes, specs
from gcs.tables.actors.record import ALIVE, DEAD, RESTARTING, STATE_NAMES, UNREADY, Actor
from gcs.tables.cluster import Cluster
from gcs.tables.groups.record import CREATED
from gcs.tables.ports import Table

# Inside a placement group, Ray asks for `CPU_group_<id>` or `CPU_group_<index>_<id>`.
_GROUP_SUFFIX = re.compile(r"_group(_\d+)?_[0-9a-f]{36}$")
_STARTING = "A worker is starting for it, or its runtime env is being set up."


def explain_actor(cluster: Cluster, actor_id: bytes) -> Account:
    row = ActorTableData.FromString(cluster.env.store.get(Table.ACTORS, actor_id) or b"")
    actor = cluster.actors.table.by_id.get(actor_id)
    if actor is None or actor.state == DEAD:
        why = _of_the_dead(row, actor)
    elif actor.state == ALIVE:
        why = [f"It is running as process {row.pid} on {name_node(cluster, actor.node_id)}."]
    else:
        why = _of_the_waiting(cluster, actor, row)
    limit = "any number" if row.max_restarts < 0 else row.max_restarts
    facts = {
        "class": row.class_name,
        "name": row.name,
        "namespace": row.ray_namespace if row.name else "",
        "job": job_line(cluster, row.job_id),
        "lifetime": "detached" if row.is_detached else "",
        "asks for": amounts(_without_group(row)),
        "group": "" if ids.is_nil(row.placement_group_id) else row.placement_group_id.hex(),
        "restarts": f"{row.num_restarts} of {limit}" if row.max_restarts else "",
    }
    dates = [(row.start_time, "ALIVE"), (row.end_time if row.state == DEAD else 0, "DEAD")]
    return Account(STATE_NAMES[row.state], facts, why, dates)


def _of_the_dead(row: ActorTableData, actor: Actor | None) -> list[str]:
    lines = [causes.explain(row.death_cause)]
    if actor and actor.may_restart:
        lines.append("Its owner may still bring it back, to rebuild a lost object.")
    elif 0 < row.max_restarts <= row.num_restarts:
        lines.append(f"It had used all its {row.max_restarts} restart(s).")
    return lines


def _of_the_waiting(cluster: Cluster, actor: Actor, row: ActorTableData) -> list[str]:
    if actor.state == UNREADY:
        return [
            "It waits for its constructor's arguments: an object among them does not exist yet.",
            f"Its owner, the process at {actor.owner.address}, will start it once they all do.",
        ]
    lines = ["Its last process ended, so it is being restarted."] * (actor.state == RESTARTING)
    if actor.worker_id:
        where = f"process {row.pid} on {name_node(cluster, actor.node_id)}"
        return [*lines, f"It has a worker, {where}, and waits for its constructor to return."]
    lines += _obstacle(cluster, row, cluster.actors.table.spec(actor))
    if actor.launch and actor.launch.node:
        lines.append(
            f"Its request is with the raylet of {name_node(cluster, actor.launch.node.id)}."
        )
    return lines


def _obstacle(cluster: Cluster, row: ActorTableData, spec: TaskSpec) -> list[str]:
    """Raylets place actors, so this is what their latest reports imply."""
    nodes = cluster.view.schedulable()
    if not ids.is_nil(row.placement_group_id):
        return _obstacle_in_group(cluster, row, nodes)
    if not nodes:
        return ["No node takes new work: all are gone, draining or catching up with our restart."]
    if row.fallback_strategy.options:
        prefix = ["It has fallback options; what follows is about its first choice."]
    else:
        prefix = []
    scope = "node"
    if pinned_id := specs.pinned_node_id(spec):
        nodes, scope = [each for each in nodes if each.node.id == pinned_id], "node it may run on"
        if not nodes:
            where = name_node(cluster, pinned_id)
            return [*prefix, f"It may run only on {where}, which is gone or takes no new work."]
    for constraint in labels.parse_selector(row.label_selector):
        nodes = [each for each in nodes if labels.matches((constraint,), each.labels)]
        if not nodes:
            label = f"{constraint.key}={row.label_selector[constraint.key]}"
            return [*prefix, f"No {scope} has the label {label}. It waits for one to join."]
        scope = "node it may run on"
    for rule in hard_rules(spec):
        nodes = [each for each in nodes if rule.allows(each.labels)]
        if not nodes:
            return [*prefix, f"No {scope} {rule.words}. It waits for one to join."]
        scope = "node it may run on"
    shape = shapes.to_shape(spec.required_placement_resources or spec.required_resources)
    if lack := _lack(shape, [each.total for each in nodes], scope, "in all"):
        return [*prefix, f"{lack} It waits for a node that has enough to join."]
    large_enough = [each.available for each in nodes if shapes.fits(shape, each.total)]
    if lack := _lack(shape, large_enough, scope, "free"):
        return [*prefix, f"{lack} It waits for other work to end."]
    return [f"There is room for it. {_STARTING}"]


def _obstacle_in_group(
    cluster: Cluster, row: ActorTableData, nodes: list[NodeResources]
) -> list[str]:
    group_id = row.placement_group_id
    group = cluster.groups.table.by_id.get(group_id)
    if group is None:
        return [f"Its placement group {group_id.hex()} was removed, or is not known."]
    if group.state != CREATED:
        return [
            f"It waits for its placement group {group_id.hex()}.",
            *explain_wait(cluster, group),
        ]
    shape = shapes.to_shape(row.required_resources)
    hosts = set(group.node_ids)
    for each in nodes:
        if each.node.id in hosts and shapes.fits(
            shape, shapes.to_amounts(each.latest().resources_available.items())
        ):
            return [f"There is room for it in its placement group. {_STARTING}"]
    lack = f"No bundle that it may use has {amounts(_without_group(row))} free."
    return [f"{lack} It waits for other work in its placement group to end."]


def _lack(shape: shapes.Shape, offers: list[shapes.Amounts], scope: str, how: str) -> str | None:
    if any(shapes.fits(shape, offer) for offer in offers):
        return None
    for name, amount in shape:
        if (most := max(offer.get(name, 0) for offer in offers)) < amount:
            if most <= 0:
                return f"No {scope} has any {name} {how}."
            return (
                f"No {scope} has {amount_of(name, amount / shapes.UNIT)} {how}; "
                f"the most is {amount_of(name, most / shapes.UNIT)}."
            )
    wanted = amounts({name: amount / shapes.UNIT for name, amount in shape})
    return f"No single {scope} has {wanted} {how}."


def _without_group(row: ActorTableData) -> dict[str, float]:
    return {
        _GROUP_SUFFIX.sub("", name): amount
        for name, amount in row.required_resources.items()
        if not name.startswith("bundle_group_")
    }

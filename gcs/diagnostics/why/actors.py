"""Why an actor waits, or died."""

from gcs.base import ids
from gcs.base.sliced import Sliced
from gcs.cluster.actors import causes, specs
from gcs.cluster.actors.record import ALIVE, DEAD, RESTARTING, STATE_NAMES, UNREADY, Actor
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.groups.record import CREATED
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.nodes.nodes import Nodes
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.quotas.gate import ResourceGate
from gcs.diagnostics.owners import name_node
from gcs.diagnostics.why.explanation import (
    Explanation,
    amounts,
    job_line,
    lack,
    quota_wait,
    without_group,
)
from gcs.diagnostics.why.group_waits import GroupWaits
from gcs.diagnostics.why.node_labels import hard_rules
from gcs.diagnostics.why.resource_holders import ResourceHolders
from gcs.placement import labels, shapes
from gcs.ports.store import Store, Table
from gcs.protos.actors_pb2 import ActorTableData, TaskSpec

_STARTING = "A worker is starting for it, or its runtime env is being set up."


class ActorExplainer:
    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        view: ResourceView,
        actors: ActorTable,
        groups: GroupTable,
        group_waits: GroupWaits,
        gate: ResourceGate,
        holders: ResourceHolders,
    ) -> None:
        self._gate = gate
        self._holders = holders
        self._store = store
        self._nodes = nodes
        self._view = view
        self._actors = actors
        self._groups = groups
        self._group_waits = group_waits

    def explain(self, actor_id: bytes) -> Sliced[Explanation]:
        row = ActorTableData.FromString(self._store.get(Table.ACTORS, actor_id) or b"")
        actor = self._actors.by_id.get(actor_id)
        if actor is None or actor.state == DEAD:
            why = _why_dead(row, actor)
        elif actor.state == ALIVE:
            why = [
                f"It is running as process {row.pid} on {name_node(self._nodes, actor.node_id)}."
            ]
        else:
            why = yield from self._why_waiting(actor, row)
        limit = "any number" if row.max_restarts < 0 else row.max_restarts
        facts = {
            "class": row.class_name,
            "name": row.name,
            "namespace": row.ray_namespace if row.name else "",
            "job": job_line(self._store, row.job_id),
            "lifetime": "detached" if row.is_detached else "",
            "asks for": amounts(without_group(row.required_resources)),
            "group": "" if ids.is_nil(row.placement_group_id) else row.placement_group_id.hex(),
            "restarts": f"{row.num_restarts} of {limit}" if row.max_restarts else "",
        }
        dates = [(row.start_time, "ALIVE"), (row.end_time if row.state == DEAD else 0, "DEAD")]
        return Explanation(STATE_NAMES[row.state], facts, why, dates)

    def _why_waiting(self, actor: Actor, row: ActorTableData) -> Sliced[list[str]]:
        if actor.state == UNREADY:
            return [
                (
                    "It waits for its constructor's arguments: an object among them does not "
                    "exist yet."
                ),
                f"Its owner, the process at {actor.owner.address}, will start it once they all do.",
            ]
        lines = ["Its last process ended, so it is being restarted."] * (actor.state == RESTARTING)
        if actor.worker_id:
            where = f"process {row.pid} on {name_node(self._nodes, actor.node_id)}"
            return [*lines, f"It has a worker, {where}, and waits for its constructor to return."]
        if shortage := self._gate.why_waiting(actor):
            return lines + quota_wait(shortage)
        if ids.is_nil(row.placement_group_id):
            lines += yield from self._obstacle(row, self._actors.spec(actor))
        else:
            lines += yield from self._obstacle_in_group(row)
        if actor.launch and actor.launch.node:
            lines.append(
                f"Its request is with the raylet of {name_node(self._nodes, actor.launch.node.id)}."
            )
        elif actor.launch and (line := actor.launch.line):
            where = name_node(self._nodes, line.node_id)
            lines.append(
                f"It waits behind {line.open} requests like its own at the raylet of {where}."
                if line.open
                else f"It waits for the raylet of {where} to catch up with our restart."
            )
        return lines

    def _obstacle(self, row: ActorTableData, spec: TaskSpec) -> Sliced[list[str]]:
        """Raylets place actors, so this is what their latest reports imply."""
        nodes = yield from self._view.schedulable()
        if not nodes:
            return [
                "No node takes new work: all are gone, draining or catching up with our restart."
            ]
        if row.fallback_strategy.options:
            prefix = ["It has fallback options; what follows is about its first choice."]
        else:
            prefix = []
        scope = "node"
        if pinned_id := specs.pinned_node_id(spec):
            nodes, scope = [each for each in nodes if each.id == pinned_id], "node it may run on"
            if not nodes:
                where = name_node(self._nodes, pinned_id)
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
        if missing := lack(shape, [each.total for each in nodes], scope, "in all"):
            return [*prefix, f"{missing} It waits for a node that has enough to join."]
        large_enough = [each.available for each in nodes if shapes.fits(shape, each.total)]
        if missing := lack(shape, large_enough, scope, "free"):
            return [
                *prefix,
                f"{missing} It waits for other work to end.",
                *(yield from self._holders.describe_lack(shape, nodes)),
            ]
        return [f"There is room for it. {_STARTING}"]

    def _obstacle_in_group(self, row: ActorTableData) -> Sliced[list[str]]:
        group_id = row.placement_group_id
        group = self._groups.by_id.get(group_id)
        if group is None:
            return [f"Its placement group {group_id.hex()} was removed, or is not known."]
        if group.state != CREATED:
            return [
                f"It waits for its placement group {group_id.hex()}.",
                *(yield from self._group_waits.explain(group)),
            ]
        shape = shapes.to_shape(row.required_resources)
        hosts = set(group.node_ids)
        for each in (yield from self._view.schedulable()):
            yield
            if each.id in hosts and shapes.fits(
                shape, shapes.to_amounts(each.latest().resources_available.items())
            ):
                return [f"There is room for it in its placement group. {_STARTING}"]
        missing = (
            f"No bundle that it may use has {amounts(without_group(row.required_resources))} free."
        )
        return [f"{missing} It waits for other work in its placement group to end."]


def _why_dead(row: ActorTableData, actor: Actor | None) -> list[str]:
    lines = [causes.explain(row.death_cause)]
    if actor and actor.may_restart:
        lines.append("Its owner may still bring it back, to rebuild a lost object.")
    elif 0 < row.max_restarts <= row.num_restarts:
        lines.append(f"It had used all its {row.max_restarts} restart(s).")
    return lines

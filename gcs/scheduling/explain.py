"""Why a placement group is not placed, in plain words. It changes nothing."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gcs.protos import common_pb2
from gcs.scheduling import shapes
from gcs.scheduling.deadlock import deadlocked, is_feasible, rivals_on
from gcs.scheduling.labels import Selector, format_constraint, matches
from gcs.scheduling.resource_view import NodeResources
from gcs.scheduling.shapes import Need
from gcs.scheduling.strategies import Demand, place
from gcs.tables.groups.record import CREATED, REMOVED, Group

if TYPE_CHECKING:
    from gcs.tables.cluster import Cluster

_MOST_NAMED = 5


def explain_wait(cluster: "Cluster", group: Group) -> list[str]:
    """Whole sentences, the main reason first. Empty for a group that is placed or removed."""
    if group.state in (CREATED, REMOVED):
        return []
    if group.id in cluster.groups.scheduler.placing:
        return ["Its nodes are chosen, and it waits for their raylets to answer."]
    if group not in cluster.groups.scheduler.waiting:
        return ["It was evicted, and queues again once its raylets have let go of its bundles."]
    return list(_reasons(cluster, group))


def _reasons(cluster: "Cluster", group: Group) -> Iterator[str]:
    nodes, demand = cluster.view.schedulable(), group.demand()
    if not is_feasible(group, demand, nodes):
        yield from _why_infeasible(demand, nodes)
    else:
        yield from _deadlock(cluster, group, demand, nodes)
        if not place(demand, nodes, lambda node: node.free):
            yield from _why_no_room(cluster, group, demand, nodes)
        elif cluster.groups.scheduler.waiting[group].resting:
            yield "A raylet refused its bundles although they seem to fit. It will try again."
        else:
            yield "There is room for it, which is kept for others or was freed just now."
        yield from _queue(cluster, group, demand)
    yield from _standing(cluster, group)
    if any(group.node_ids):
        yield f"It lost bundles, and keeps its other {sum(map(bool, group.node_ids))}."
    if unusable := len(cluster.view.by_node) - len(nodes):
        yield f"Nodes left out, as they drain or have not answered since our restart: {unusable}."


def _why_infeasible(demand: Demand, nodes: list[NodeResources]) -> Iterator[str]:
    hopeless = [
        (need, indexes)
        for need, indexes in demand.bundles
        if not any(_could_host(node, need) for node in nodes)
    ]
    for need, indexes in hopeless[:_MOST_NAMED]:
        labelled = [node for node in nodes if matches(need.selector, node.labels)]
        if need.selector and not labelled:
            yield f"{_asks(need, indexes)}, but no node has such labels."
        else:
            totals = [node.total for node in labelled]
            yield f"{_asks(need, indexes)}, but {_lack(need, totals, 'in all')}."
    if not hopeless:
        yield f"Each bundle fits some node, but even empty nodes could not hold {_rule(demand)}."
    yield "It waits for a node to join or to grow."


def _why_no_room(
    cluster: "Cluster", group: Group, demand: Demand, nodes: list[NodeResources]
) -> Iterator[str]:
    short = [
        (need, indexes)
        for need, indexes in demand.bundles
        if not any(_could_host(n, need) and shapes.fits(need.shape, n.free) for n in nodes)
    ]
    for need, indexes in short[:_MOST_NAMED]:
        free = [node.free for node in nodes if _could_host(node, need)]
        yield f"{_asks(need, indexes)}, but {_lack(need, free, 'free')}."
    if not short:
        yield f"Each bundle fits somewhere now, but there is no room for {_rule(demand)}."
    holder_ids = {each: None for node in nodes for each in rivals_on(node, demand)}
    holders = [cluster.groups.table.by_id.get(each) for each in holder_ids if each != group.id]
    if known := [each for each in holders if each]:
        yield f"Groups that hold what it needs: {_names(known)}."
    else:
        yield "Tasks or actors outside any group use what it needs."


def _deadlock(
    cluster: "Cluster", group: Group, demand: Demand, nodes: list[NodeResources]
) -> Iterator[str]:
    if not any(group.node_ids):
        return
    stuck = deadlocked(cluster.groups.scheduler.waiting, nodes)
    if group not in stuck:
        return
    rival_ids = {each for node in nodes for each in rivals_on(node, demand)}
    rivals = [each for each in stuck if each.id in rival_ids and each is not group]
    yield (
        f"It is in a deadlock with {_names(rivals)}: each has lost a bundle, and waits for room "
        "that another holds."
    )
    way_out = "Remove one of them or add a node"
    if cluster.env.settings.preemption:
        yield f"{way_out}, unless the oldest can evict the others."
    else:
        yield f"{way_out}. With the setting PREEMPTION on, the oldest would evict the others."


def _queue(cluster: "Cluster", group: Group, demand: Demand) -> Iterator[str]:
    scheduler, names = cluster.groups.scheduler, demand.resource_names()
    order = scheduler.in_order()
    waits = {each: scheduler.waiting[each] for each in order[: order.index(group)]}
    if ahead := [each for each, wait in waits.items() if wait.feasible and wait.names & names]:
        yield f"Ahead of it in the queue for the same resources: {_names(ahead)}."
    if holding := [each for each in ahead if waits[each].hold.claims]:
        yield f"Room is being kept for {_names(holding)}."
    nominees = [
        each
        for each, nomination in scheduler.nominations.by_group.items()
        if each is not group
        and each.priority >= group.priority
        and any(names & amounts.keys() for amounts in nomination.claims.values())
    ]
    if nominees:
        yield f"Room that evictions freed is kept for {_names(nominees)}."


def _standing(cluster: "Cluster", group: Group) -> Iterator[str]:
    settings = cluster.env.settings
    if group.nominated:
        nodes = _some(sorted({node_id.hex() for node_id in group.nominated.values()}))
        yield f"It has evicted others, and their room is kept for it on node {nodes}."
    elif min(cluster.groups.table.priorities) < group.priority:
        outcome = (
            "it evicts groups of lower priority only if that makes it fit"
            if settings.preemption
            else "with the setting PREEMPTION off it evicts nobody"
        )
        yield f"It has priority {group.priority:g}, but {outcome}."
    elif group.priority:
        yield f"It has priority {group.priority:g}."
    if group.evictions:
        yield f"Times evicted: {group.evictions} of at most {settings.max_evictions}."


def _could_host(node: NodeResources, need: Need) -> bool:
    return matches(need.selector, node.labels) and shapes.fits(need.shape, node.total)


def _asks(need: Need, indexes: Sequence[int]) -> str:
    if len(indexes) == 1:
        subject = f"Bundle {indexes[0]} needs"
    else:
        subject = f"Bundles {_some([str(index) for index in indexes])} each need"
    amounts = " and ".join(f"{_number(amount)} {name}" for name, amount in need.shape)
    where = f" on a node labelled {_labels(need.selector)}" if need.selector else ""
    return f"{subject} {amounts}{where}"


def _lack(need: Need, candidates: list[shapes.Amounts], which: str) -> str:
    for name, amount in need.shape:
        if (most := max([0, *(each.get(name, 0) for each in candidates)])) < amount:
            node = "such node" if need.selector else "node"
            enough = f"more than {_number(most)}" if most else "any"
            return f"no {node} has {enough} {name} {which}"
    return f"no one node has all of that {which}"


def _rule(demand: Demand) -> str:
    count = sum(len(indexes) for _, indexes in demand.bundles)
    rule = f"its {count} unplaced bundles" if count > 1 else "its unplaced bundle"
    if demand.strategy == common_pb2.STRICT_PACK:
        rule += " on one node (STRICT_PACK)"
    elif demand.strategy == common_pb2.STRICT_SPREAD:
        rule += " with each bundle on a node of its own (STRICT_SPREAD)"
    if demand.topology_label:
        rule += f" within {demand.topology_label}={demand.topology_value or '(any one value)'}"
    return rule


def _labels(selector: Selector) -> str:
    return ", ".join(f"{each.key}={format_constraint(each.message())}" for each in selector)


def _number(amount: int) -> str:
    return f"{amount / shapes.UNIT:.4f}".rstrip("0").rstrip(".")


def _names(groups: list[Group]) -> str:
    return _some([group.title for group in groups])


def _some(words: list[str]) -> str:
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")

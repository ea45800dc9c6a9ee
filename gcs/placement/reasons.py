"""What bundles ask for and lack, in plain words."""

from collections.abc import Iterator, Sequence

from gcs.base.quantities import format_size
from gcs.base.sliced import Sliced
from gcs.placement import shapes
from gcs.placement.attempt import Capacity
from gcs.placement.demand import Demand
from gcs.placement.feasibility import could_host
from gcs.placement.labels import Selector, format_constraint, matches
from gcs.placement.node_resources import NodeResources
from gcs.placement.shapes import Need
from gcs.protos import common_pb2

MAX_NAMED = 5

Bundles = Sequence[tuple[Need, Sequence[int]]]


def amount_of(name: str, amount: float) -> str:
    if name in ("memory", "object_store_memory"):
        return f"{format_size(amount)} {name}"
    return f"{f'{amount:.4f}'.rstrip('0').rstrip('.')} {name}"


def why_infeasible(demand: Demand, nodes: list[NodeResources]) -> Sliced[list[str]]:
    unhostable = yield from without_host(demand, nodes, lambda node: node.total)
    return list(_describe_infeasible(demand, nodes, unhostable))


def without_host(demand: Demand, nodes: list[NodeResources], room: Capacity) -> Sliced[Bundles]:
    """The bundles for which no node has that room."""
    found = []
    for need, indexes in demand.bundles:
        if not any(could_host(n, need) and shapes.fits(need.shape, room(n)) for n in nodes):
            found.append((need, indexes))
        yield
    return found


def _describe_infeasible(
    demand: Demand, nodes: list[NodeResources], unhostable: Bundles
) -> Iterator[str]:
    for need, indexes in unhostable[:MAX_NAMED]:
        labelled = [node for node in nodes if matches(need.selector, node.labels)]
        if need.selector and not labelled:
            yield f"{describe_bundles(need, indexes)}, but no node has such labels."
        else:
            totals = [node.total for node in labelled]
            yield f"{describe_bundles(need, indexes)}, but {describe_lack(need, totals, 'in all')}."
    if not unhostable:
        rule = describe_rule(demand)
        yield f"Each bundle fits some node, but even empty nodes could not hold {rule}."
        yield from (f"{describe_bundles(*each)}." for each in demand.bundles[:MAX_NAMED])
        shared = set(demand.summary.fractional)
        for name in sorted({name for node in nodes for name in node.devices} & shared):
            yield f"A share of a {name} cannot span two devices."
    yield "It waits for a node to join or to grow."


def describe_bundles(need: Need, indexes: Sequence[int]) -> str:
    if len(indexes) == 1:
        subject = f"Bundle {indexes[0]} needs"
    else:
        subject = f"Bundles {list_some([str(index) for index in indexes])} each need"
    amounts = " and ".join(_amount(*each) for each in need.shape)
    where = f" on a node labelled {_labels(need.selector)}" if need.selector else ""
    return f"{subject} {amounts}{where}"


def describe_lack(need: Need, candidates: list[shapes.Amounts], which: str) -> str:
    for name, amount in need.shape:
        if (most := max([0, *(each.get(name, 0) for each in candidates)])) < amount:
            node = "such node" if need.selector else "node"
            enough = f"more than {_amount(name, most)}" if most else f"any {name}"
            return f"no {node} has {enough} {which}"
    return f"no one node has all of that {which}"


def describe_rule(demand: Demand) -> str:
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


def _amount(name: str, units: int) -> str:
    return amount_of(name, units / shapes.UNIT)


def list_some(words: list[str]) -> str:
    more = len(words) - MAX_NAMED
    return ", ".join(words[:MAX_NAMED]) + (f" and {more} more" if more > 0 else "")

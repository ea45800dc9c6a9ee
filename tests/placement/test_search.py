"""Whatever fits is placed: every strategy against trying every assignment."""

import random
from functools import cache
from itertools import permutations, product

import pytest

from gcs.base.sliced import run_to_end
from gcs.cluster.groups.record import Group
from gcs.cluster.nodes.record import Node
from gcs.placement import devices
from gcs.placement.feasibility import is_feasible
from gcs.placement.node_resources import NodeResources
from gcs.placement.search import Effort
from gcs.placement.strategies import place
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.own_pb2 import PreemptionState
from tests.placement.raylet_model import reserve
from tests.placement.test_strategies import STRATEGIES, node_id


def amounts(cpu, gpu):
    """From hundredths. The nudge keeps 0.29 from being cut off to 0.2899."""
    return {name: each / 100 + 1e-9 for name, each in (("CPU", cpu), ("GPU", gpu)) if each}


def build(strategy, hosts, bundles):
    """Hosts and bundles are (CPU, GPU, zone)."""
    nodes = [
        GcsNodeInfo(node_id=node_id(index), resources_total=amounts(cpu, gpu), labels={"z": zone})
        for index, (cpu, gpu, zone) in enumerate(hosts)
    ]
    specs = [
        {"unit_resources": amounts(cpu, gpu), "label_selector": {"z": zone} if zone else {}}
        for cpu, gpu, zone in bundles
    ]
    row = PlacementGroupTableData(placement_group_id=bytes(18), strategy=strategy, bundles=specs)
    return [NodeResources(Node(n, reconciled=True)) for n in nodes], Group(row, PreemptionState())


def positions(nodes, group):
    assignment = run_to_end(place(run_to_end(group.demand()), nodes, lambda node: node.total))
    return assignment and [nodes.index(assignment[index]) for index in sorted(assignment)]


@cache
def can_hold(host, bundles):
    cpu, gpu, zone = host
    orders = set(permutations(each[1] for each in bundles if each[1]))
    return (
        sum(each[0] for each in bundles) <= cpu
        and all(each[2] in ("", zone) for each in bundles)
        and any(reserve([100] * (gpu // 100), order) is not None for order in orders)
    )


def is_valid(strategy, hosts, bundles, chosen):
    used = len(set(chosen))
    return {"STRICT_PACK": used == 1, "STRICT_SPREAD": used == len(chosen)}.get(
        strategy, True
    ) and all(
        can_hold(hosts[at], tuple(b for b, each in zip(bundles, chosen, strict=True) if each == at))
        for at in set(chosen)
    )


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_whatever_fits_is_placed_and_the_raylets_take_it(strategy):
    pick, fitting = random.Random(strategy), 0
    for _ in range(600):
        hosts = [
            (100 * pick.randint(1, 6), 100 * pick.randint(0, 3), pick.choice("ab"))
            for _ in range(pick.randint(1, 4))
        ]
        kinds = [
            (
                pick.choice([25, 50, 100, 200, 300]),
                pick.choice([0, 0, 20, 30, 40, 50, 60, 70, 100, 150]),
                pick.choice(["", "", "", "", "a", "b"]),
            )
            for _ in range(4)
        ]
        bundles = pick.choices(kinds, k=pick.randint(1, 5))
        nodes, group = build(strategy, hosts, bundles)

        chosen = positions(nodes, group)

        every = product(range(len(hosts)), repeat=len(bundles))
        fits = any(is_valid(strategy, hosts, bundles, each) for each in every)
        assert (
            bool(chosen),
            run_to_end(is_feasible(group, run_to_end(group.demand()), nodes)),
        ) == (fits, fits)
        assert not chosen or is_valid(strategy, hosts, bundles, chosen)
        fitting += fits
        for at in set(chosen or ()):
            here = {i: group.needs[i].shape for i, each in enumerate(chosen) if each == at}
            order = devices.in_order_of_reserving(nodes[at].devices, here)
            gpus = [100] * (hosts[at][1] // 100)
            assert sorted(order) == sorted(here)
            assert reserve(gpus, [bundles[index][1] for index in order]) is not None
    assert 100 < fitting < 550


def test_shares_are_reserved_in_an_order_that_fits_where_largest_first_does_not():
    shares = [50, 40, 30, 30, 30, 20]
    nodes, group = build("STRICT_PACK", [(0, 200, "")], [(0, each, "") for each in shares])
    assert positions(nodes, group) == [0] * 6
    assert reserve([100, 100], shares) is None

    shapes = {index: need.shape for index, need in enumerate(group.needs)}
    order = devices.in_order_of_reserving(nodes[0].devices, shapes)

    assert reserve([100, 100], [shares[index] for index in order]) == [0, 0]


@pytest.mark.parametrize("strategy", ["PACK", "SPREAD"])
@pytest.mark.parametrize("times", [1, 100])
def test_a_small_bundle_leaves_the_only_node_of_a_large_one_alone(strategy, times):
    hosts = [(1600, 200, ""), (800, 200, ""), (400, 0, "")] * times
    chosen = positions(*build(strategy, hosts, [(100, 100, ""), (1600, 0, "")] * times))
    assert [position % 3 for position in chosen] == [1, 0] * times
    assert strategy == "PACK" or len(set(chosen)) == len(chosen)


def test_a_search_that_gives_up_calls_nothing_infeasible():
    hosts = [(1001 + 2 * index, 0, "") for index in range(20)]
    sizes = [2 * each for each in range(140, 199)]
    sizes.append(sum(cpu for cpu, _, _ in hosts) - sum(sizes))  # Even ones cannot fill odd nodes.
    nodes, group = build("PACK", hosts, [(each, 0, "") for each in sizes])
    effort = Effort()

    assert (
        run_to_end(place(run_to_end(group.demand()), nodes, lambda node: node.total, effort=effort))
        is None
    )
    assert effort.is_spent
    assert run_to_end(is_feasible(group, run_to_end(group.demand()), nodes))


def test_many_shares_of_two_sizes_are_placed_or_proved_not_to_fit():
    assert positions(*build("PACK", [(0, 800, "")] * 5, [(0, 40, "")] * 40 + [(0, 30, "")] * 80))

    nodes, group = build("PACK", [(0, 200, "")] * 10, [(0, 60, "")] * 20 + [(0, 50, "")])
    assert not run_to_end(is_feasible(group, run_to_end(group.demand()), nodes))

import sys
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcs.base.sliced import run_to_end
from gcs.cluster.groups.record import Group
from gcs.cluster.nodes.record import Node
from gcs.placement import shapes
from gcs.placement.labels import format_constraint, matches, parse_selector
from gcs.placement.node_resources import NodeResources
from gcs.placement.strategies import place
from gcs.protos.groups_pb2 import PlacementGroupTableData
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.own_pb2 import PreemptionState

STRATEGIES = ["PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]


def node_id(index):
    return (index + 1).to_bytes(28)


def new_nodes(cpus, zones=""):
    infos = (
        GcsNodeInfo(
            node_id=node_id(index),
            resources_total={"CPU": amount},
            labels={"zone": zones[index]} if zones[index : index + 1].strip() else {},
        )
        for index, amount in enumerate(cpus)
    )
    return [NodeResources(Node(info, reconciled=True)) for info in infos]


def new_group(strategy, cpus, zones="", placed=None, **fields):
    bundles = [
        {
            "unit_resources": {"CPU": amount},
            "label_selector": {"zone": zones[index]} if zones[index : index + 1].strip() else {},
            "node_id": node_id(placed[index]) if index in (placed or {}) else b"",
        }
        for index, amount in enumerate(cpus)
    ]
    row = PlacementGroupTableData(
        placement_group_id=bytes(18), strategy=strategy, bundles=bundles, **fields
    )
    return Group(row, PreemptionState())


def choose(nodes, group):
    """The position of each unplaced bundle's node."""
    assignment = run_to_end(place(run_to_end(group.demand()), nodes, lambda node: node.free))
    return assignment and [nodes.index(assignment[index]) for index in sorted(assignment)]


@pytest.mark.parametrize(
    ("strategy", "node_cpus", "bundle_cpus", "expected"),
    [
        ("PACK", [2, 4], [1, 1, 1], [1, 1, 1]),
        ("PACK", [2, 3], [1, 2, 2], [1, 1, 0]),
        ("PACK", [2, 2], [3], None),
        ("PACK", [1], [0.1] * 10, [0] * 10),
        ("SPREAD", [8, 2], [1, 1], [0, 1]),
        ("SPREAD", [8, 2], [1, 1, 1], [0, 1, 0]),
        ("SPREAD", [1, 1], [1, 1, 1], None),
        ("STRICT_PACK", [2, 3], [1, 2], [1, 1]),
        ("STRICT_PACK", [2, 2], [1, 2], None),
        ("STRICT_SPREAD", [4, 1], [1, 2], [1, 0]),
        ("STRICT_SPREAD", [8], [1, 1], None),
    ],
)
def test_strategies(strategy, node_cpus, bundle_cpus, expected):
    assert choose(new_nodes(node_cpus), new_group(strategy, bundle_cpus)) == expected


def test_strict_pack_prefers_its_soft_target_only_if_it_fits():
    nodes = new_nodes([8, 2])
    for cpus, expected in ((2, [1]), (3, [0])):
        group = new_group("STRICT_PACK", [cpus], soft_target_node_id=node_id(1))
        assert choose(nodes, group) == expected


@pytest.mark.parametrize(
    ("strategy", "expected"), [("SPREAD", [1]), ("STRICT_SPREAD", [1]), ("STRICT_PACK", [0])]
)
def test_a_mend_counts_the_bundles_that_are_still_placed(strategy, expected):
    assert choose(new_nodes([8, 2]), new_group(strategy, [1, 1], placed={0: 0})) == expected


@pytest.mark.parametrize(
    ("text", "accepted"),
    [("a", ["a"]), ("!a", ["b", "c", None]), ("in(a,b)", ["a", "b"]), ("!in(a,b)", ["c", None])],
)
def test_label_selectors(text, accepted):
    selector = parse_selector({"zone": text})
    values = ["a", "b", "c", None]
    assert [v for v in values if matches(selector, {"zone": v} if v else {})] == accepted
    assert format_constraint(selector[0].message()) == text


def test_every_constraint_of_a_selector_must_hold():
    selector = parse_selector({"zone": "in(a, b)", "spot": "!true"})
    assert matches(selector, {"zone": "b"})
    assert not matches(selector, {"zone": "b", "spot": "true"})


def test_a_bundle_with_a_selector_chooses_before_one_without():
    assert choose(new_nodes([2, 1], "ab"), new_group("PACK", [1, 2], " a")) == [1, 0]


@pytest.mark.parametrize(
    ("bundles", "assigned", "expected"),
    [
        ([1, 1, 1], {}, [1, 2, 2]),
        ([1], {"zone": "a"}, [0]),
        ([2], {"zone": "a"}, None),
        ([4], {}, None),
    ],
)
def test_topology_keeps_a_group_within_one_value_of_a_label(bundles, assigned, expected):
    group = new_group(
        "PACK", bundles, topology_strategy={"zone": "STRICT_PACK"}, topology_assignments=assigned
    )
    chosen = choose(new_nodes([1, 1, 2, 8], "abb "), group)
    assert (chosen and sorted(chosen)) == expected


def test_a_group_may_choose_another_value_only_once_it_has_lost_every_bundle():
    topology = {"topology_strategy": {"zone": "STRICT_PACK"}, "topology_assignments": {"zone": "a"}}
    group = new_group("PACK", [1, 1], placed={0: 0, 1: 1}, **topology)
    group.vacate(node_id(0))
    assert group.topology_value == "a"
    group.vacate(node_id(1))
    assert group.topology_value is None


SIZES_AND_ZONES = st.lists(
    st.tuples(st.integers(1, 4), st.sampled_from("ab ")), min_size=1, max_size=5
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sampled_from(STRATEGIES), SIZES_AND_ZONES, SIZES_AND_ZONES)
def test_a_choice_is_valid_and_strict_spread_misses_none(strategy, hosts, bundles):
    nodes = new_nodes([cpus for cpus, _ in hosts], "".join(zone for _, zone in hosts))
    group = new_group(strategy, [cpus for cpus, _ in bundles], "".join(z for _, z in bundles))

    def is_valid(positions):
        left = [dict(node.total) for node in nodes]
        for need, position in zip(group.needs, positions, strict=True):
            if not (
                shapes.fits(need.shape, left[position])
                and matches(need.selector, nodes[position].labels)
            ):
                return False
            shapes.add(left[position], need.shape, -1)
        return True

    chosen = choose(nodes, group)
    assert chosen is None or is_valid(chosen)
    if strategy == "STRICT_SPREAD":
        assert bool(chosen) == any(map(is_valid, permutations(range(len(nodes)), len(bundles))))
        assert chosen is None or len(set(chosen)) == len(bundles)


def count_calls(nodes, group):
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        assignment = run_to_end(place(run_to_end(group.demand()), nodes, lambda node: node.total))
    finally:
        sys.setprofile(None)
    assert assignment
    return calls


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("step", [0, 0.0001], ids=["alike", "all different"])
def test_the_steps_to_choose_grow_no_faster_than_bundles_or_nodes(strategy, step):
    def steps(bundles, nodes):
        cpus = 300 if strategy == "STRICT_PACK" else 2.5
        group = new_group(strategy, [1 + step * index for index in range(bundles)])
        return count_calls(new_nodes([cpus] * nodes), group)

    base = steps(10, 100)
    assert steps(100, 100) <= 11 * base
    assert steps(10, 1000) <= 11 * base

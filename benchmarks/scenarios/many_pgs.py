from benchmarks.fleet import protos
from benchmarks.harness.bench import Bench, check, check_count, until
from benchmarks.scenarios.steps import join_nodes

_BUNDLES = 3
_GROUPS_AT_ONCE = 16


async def many_pgs(bench: Bench) -> None:
    """1,000 groups of 3 bundles are placed on 64 nodes, then removed."""
    count = bench.scaled(1000)
    nodes = await join_nodes(bench, bench.scaled(64, at_least=2), 2 * count * _BUNDLES)
    driver = await bench.cluster.start_driver()
    states = protos.tables.PlacementGroupTableData

    group_ids = await bench.measure(
        "groups placed", lambda _: driver.create_group(_BUNDLES), count, _GROUPS_AT_ONCE
    )
    groups = (await driver.gcs.call("GetAllPlacementGroup")).placement_group_table_data
    check_count("created groups", sum(group.state == states.CREATED for group in groups), count)
    committed = sum(node.ledger.committed_bundle_count for node in nodes)
    check_count("committed bundles", committed, count * _BUNDLES)
    listed = {
        (bundle.node_id, group.placement_group_id, bundle.bundle_id.bundle_index)
        for group in groups
        for bundle in group.bundles
    }
    held = {(node.id, *key) for node in nodes for key in node.ledger.bundles}
    check(listed == held, "bundles are not listed at the nodes that hold them")

    async with bench.phase("groups removed", count) as tally:
        await tally.repeat(lambda i: driver.remove_group(group_ids[i]), count, _GROUPS_AT_ONCE)
        await until(lambda: all(node.ledger.is_idle for node in nodes), "every bundle is freed")
    groups = (await driver.gcs.call("GetAllPlacementGroup")).placement_group_table_data
    check_count("removed groups", sum(group.state == states.REMOVED for group in groups), count)

import asyncio
import random

from benchmarks.fleet import records
from benchmarks.fleet.driver import Driver
from benchmarks.harness.bench import Bench, check_count, until
from benchmarks.scenarios.steps import probed_phase

_CPUS_PER_NODE, _GPUS_PER_NODE = 256, 8
_SECONDS_TO_HAND_BACK = 1.5  # The accounts are compared with RSS when a phase ends.

_Bundles = list[dict[str, float]]


async def large_groups(bench: Bench) -> None:
    """On 100 nodes with 8 GPUs each, a group of 2,000 unequal shares of GPUs is packed and then
    spread, and one of 20,000 equal bundles is placed. Each is removed again."""
    count, draws = bench.scaled(100, at_least=2), random.Random(1)
    shares = [
        {"GPU": draws.randint(2, 8) / 16, "CPU": draws.randint(1, 128) / 16}
        for _ in range(20 * count)
    ]
    groups = {
        "shares packed": ("PACK", shares),
        "shares spread": ("SPREAD", shares),
        "equal bundles": ("SPREAD", [{"CPU": 1.0}] * (200 * count)),
    }
    await _place_and_remove(bench, count, groups)


async def unequal_group(bench: Bench) -> None:
    """On 100 nodes, a group of 20,000 bundles that all differ is packed, and then spread."""
    count = bench.scaled(100, at_least=2)
    bundles = [{"CPU": (1 + each % 16) / 16, "memory": 1.0 + each} for each in range(200 * count)]
    random.Random(1).shuffle(bundles)
    await _place_and_remove(
        bench, count, {"packed": ("PACK", bundles), "spread": ("SPREAD", bundles)}
    )


async def crowded_node(bench: Bench) -> None:
    """One node takes a group of 20,000 bundles, and so sends resource views of megabytes."""
    bundles = [{"CPU": 1 / 128, "memory": 1.0 + each} for each in range(bench.scaled(20_000))]
    await _place_and_remove(bench, 2, {"on one node": ("STRICT_PACK", bundles)})


async def _place_and_remove(
    bench: Bench, node_count: int, groups: dict[str, tuple[str, _Bundles]]
) -> None:
    nodes = await bench.measure(
        "nodes join",
        lambda _: bench.cluster.add_node(_CPUS_PER_NODE, _GPUS_PER_NODE),
        node_count,
        8,
    )
    driver = await bench.cluster.start_driver()
    for name, (strategy, bundles) in groups.items():
        async with probed_phase(bench, name, 1) as tally:
            group_id = await tally.timed(_place(driver, strategy, bundles))
            committed = sum(node.ledger.committed_bundle_count for node in nodes)
            check_count("committed bundles", committed, len(bundles))
            await driver.remove_group(group_id)
            await until(lambda: all(node.ledger.is_idle for node in nodes), "every bundle is freed")
            await asyncio.sleep(_SECONDS_TO_HAND_BACK)


async def _place(driver: Driver, strategy: str, bundles: _Bundles) -> bytes:
    spec = records.group_spec(driver.job.job_id, len(bundles), strategy)
    for bundle, resources in zip(spec.bundles, bundles, strict=True):
        bundle.unit_resources.update(resources)
    group_id: bytes = spec.placement_group_id
    await driver.gcs.call("CreatePlacementGroup", placement_group_spec=spec)
    await driver.gcs.call("WaitPlacementGroupUntilReady", placement_group_id=group_id)
    return group_id

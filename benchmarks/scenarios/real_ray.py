import asyncio

from benchmarks.harness.bench import Bench, check, check_count
from benchmarks.harness.real_cluster import CPUS_PER_NODE, ray

_ACTORS_AT_ONCE = 4
_GROUPS_AT_ONCE = 4
_TASKS_AT_ONCE = 200


async def real_ray(bench: Bench) -> None:
    """Two real raylets and their workers run 40 actors, 400 groups and 10,000 tasks."""

    # Defined here so that Ray sends them by value: workers need not import the benchmarks.
    class Echo:
        def echo(self, value: int) -> int:
            return value

    def double(value: int) -> int:
        return 2 * value

    actor_class, task = ray.remote(num_cpus=0)(Echo), ray.remote(double)

    async def use_actor(index: int) -> None:
        actor = actor_class.remote()
        check(await actor.echo.remote(index) == index, "an actor gave the wrong answer")
        ray.kill(actor)

    async def use_group(_: int) -> None:
        group = ray.util.placement_group([{"CPU": 0.001}] * 3)
        await group.ready()
        ray.util.remove_placement_group(group)

    async def run_task(index: int) -> None:
        check(await task.remote(index) == 2 * index, "a task gave the wrong answer")

    groups, actors = bench.scaled(400), bench.scaled(40)
    await bench.measure("groups", use_group, groups, _GROUPS_AT_ONCE)
    await bench.measure("actors", use_actor, actors, _ACTORS_AT_ONCE)
    await asyncio.gather(*map(run_task, range(4 * CPUS_PER_NODE)))  # Starts the workers.
    await bench.measure("tasks", run_task, bench.scaled(10_000), _TASKS_AT_ONCE)

    gcs = bench.cluster.gcs
    check_count("actors", (await gcs.call("GetAllActorInfo")).total, actors)
    check_count("groups", (await gcs.call("GetAllPlacementGroup")).total, groups)
    check_count("live nodes", sum(node["Alive"] for node in ray.nodes()), 2)

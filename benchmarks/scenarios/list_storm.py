import time

from benchmarks.fleet import protos
from benchmarks.fleet.kv_probe import timing_gets
from benchmarks.fleet.process import Process
from benchmarks.harness.bench import Bench, check, check_count, percentile_ms
from benchmarks.scenarios.steps import check_actor_listing, create_actors, join_nodes

_CLIENTS = 8
_LISTINGS = 25 * _CLIENTS


async def list_storm(bench: Bench) -> None:
    """8 clients list 5,000 actors 25 times each, while another times KV gets."""
    cluster, count = bench.cluster, bench.scaled(5000)
    await join_nodes(bench, bench.scaled(32, at_least=2), cpus_in_all=count)
    cluster.plan_for_workers(count)
    await create_actors(bench, await cluster.start_driver(), count)
    await check_actor_listing(bench, alive=count)
    idle_clients = [Process(cluster.host).gcs for _ in range(_CLIENTS)]
    complete_sizes: set[int] = set()

    async def list_actors(_: int) -> None:
        client = idle_clients.pop()
        data = await client.call_raw("GetAllActorInfo")
        idle_clients.append(client)
        if len(data) not in complete_sizes:  # Parsing every reply would make the fleet the limit.
            actors = protos.service.GetAllActorInfoReply.FromString(data).actor_table_data
            check_count("actors listed", len(actors), count)
            complete_sizes.add(len(data))

    async with timing_gets(cluster.host.access) as gets:
        began = time.perf_counter()
        await bench.measure("listing storm", list_actors, _LISTINGS, _CLIENTS)
        ended = time.perf_counter()
    during = [seconds for start, seconds in gets if start < ended and start + seconds > began]
    check(during, "no KV get ran during the storm")
    bench.facts["KV gets during the storm"] = len(during)
    bench.facts["KV get p50 (ms)"] = percentile_ms(during, 0.5)
    bench.facts["KV get p99 (ms)"] = percentile_ms(during, 0.99)

import asyncio
import os
import random
import signal
from collections.abc import Awaitable, Callable

from benchmarks.budgets import promised_peak
from benchmarks.fleet import records
from benchmarks.fleet.driver import Driver
from benchmarks.fleet.gcs_client import GcsClient, RefusedError
from benchmarks.fleet.process import Process
from benchmarks.harness.bench import Bench, check, check_count
from benchmarks.scenarios.steps import check_live_nodes, join_nodes
from benchmarks.sizes import mib

_PUTS_PER_CLIENT = 100
_CALLS_PER_NEWCOMER = 5
_SECONDS_TO_HAND_BACK = 1.2  # The accounts are compared with RSS when a phase ends.


async def stampede(bench: Bench) -> None:
    """With a budget of 256 MiB, 40 clients send 1,500 calls each at the same moment, 8 send 15 MiB
    each, and 6,000 new ones connect and call. Then actors fill the server, and it all comes again.
    """
    await _run(bench, calls_per_client=1500, large=bytes(15 << 20))


async def stampede_small(bench: Bench) -> None:
    """As stampede, with the least budget, 128 MiB: 400 calls a client, and requests of 7 MiB."""
    await _run(bench, calls_per_client=400, large=bytes(7 << 20))


async def _run(bench: Bench, calls_per_client: int, large: bytes) -> None:
    """Both are just within the limits: MAX_CALLS_PER_CONNECTION and MAX_MESSAGE_SIZE."""
    cluster = bench.cluster
    await join_nodes(bench, bench.scaled(20), cpus_in_all=20)
    await _stampedes(bench, "empty", calls_per_client, large)
    greedy = await cluster.start_driver()
    await _fill(greedy)
    await _stampedes(bench, "full", calls_per_client, large)
    await check_live_nodes(bench)

    async with bench.phase("normal work afterwards"):
        await greedy.exit()
        await asyncio.sleep(2)
        driver = await cluster.start_driver()
        await asyncio.gather(driver.create_group(3), *(driver.create_actor() for _ in range(10)))
        await asyncio.sleep(_SECONDS_TO_HAND_BACK)


async def _stampedes(bench: Bench, state: str, calls_per_client: int, large: bytes) -> None:
    namespace = state.encode()

    async def put_and_get(gcs: GcsClient) -> None:
        keys = [random.randbytes(12) for _ in range(calls_per_client)]
        puts = [gcs.put(namespace, key, b"value") for key in keys[:_PUTS_PER_CLIENT]]
        await asyncio.gather(*puts, *(gcs.get(namespace, key) for key in keys[_PUTS_PER_CLIENT:]))

    async def put_large(gcs: GcsClient) -> None:
        try:
            await gcs.put(b"large", b"key", large)
        except RefusedError as error:
            check("MEMORY_BUDGET" in str(error), f"a refusal does not name the budget: {error}")

    async def arrive(gcs: GcsClient) -> None:
        await asyncio.gather(*(gcs.identify() for _ in range(_CALLS_PER_NEWCOMER)))
        gcs.close()

    clients = bench.scaled(40, at_least=2)
    await _all_at_once(
        bench, f"bursts, {state}", clients, put_and_get, calls=calls_per_client, paused=True
    )
    stored = await bench.cluster.gcs.call("InternalKVKeys", namespace=namespace)
    check_count("keys", len(stored.results), clients * _PUTS_PER_CLIENT)
    await _all_at_once(
        bench, f"large requests, {state}", bench.scaled(8), put_large, size=len(large)
    )
    await _all_at_once(
        bench,
        f"newcomers, {state}",
        bench.scaled(6000),
        arrive,
        calls=_CALLS_PER_NEWCOMER,
        connected=False,
    )


async def _all_at_once(
    bench: Bench,
    name: str,
    count: int,
    work: Callable[[GcsClient], Awaitable[None]],
    *,
    calls: int = 1,
    size: int = 0,
    connected: bool = True,
    paused: bool = False,
) -> None:
    """Each of `count` clients has so many `calls` open, and one large request of `size`."""
    budget = (await bench.server_status() or {})["memory"]["budget_bytes"]
    promised = promised_peak(budget, count, count * calls, [size] * count)
    bench.meter.reset_high_water()
    clients = [Process(bench.cluster.host) for _ in range(count)]
    for client in clients if connected else ():
        await client.gcs.identify()
    if paused:
        await _pause_server_while_sending(bench)
    async with bench.phase(name, count) as tally:
        await tally.repeat(lambda index: work(clients[index].gcs), count, count)
        await asyncio.sleep(_SECONDS_TO_HAND_BACK)
    bench.meter.rss_bytes()
    peak = bench.meter.high_water_bytes
    bench.facts[f"peak in {name} (MiB)"] = peak / 2**20
    bench.facts[f"promised in {name} (MiB)"] = promised / 2**20
    bench.expect(peak <= promised, f"{name} took {mib(peak)} MiB, and {mib(promised)} is promised")
    for client in clients:
        client.kill()


async def _pause_server_while_sending(bench: Bench) -> None:
    """One process cannot send as fast as many, so its calls gather in the kernel first."""
    pid, loop = await bench.serving_pid(), asyncio.get_running_loop()
    os.kill(pid, signal.SIGSTOP)
    # The first timer only fires once the fleet has made all of its calls.
    loop.call_later(1, loop.call_later, 0.3, os.kill, pid, signal.SIGCONT)


async def _fill(driver: Driver) -> None:
    """Registers actors, whose long names stay in memory, until one is refused."""
    while True:
        spec = records.actor_spec(driver.job, 0, random.randbytes(50_000).hex(), False)
        try:
            await driver.gcs.call("RegisterActor", task_spec=spec)
        except RefusedError:
            return

import asyncio
import random
import time

from benchmarks.fleet.process import Process
from benchmarks.harness.bench import Bench, check
from benchmarks.scenarios.steps import join_nodes

_VALUE_BYTES = 1 << 20


async def stalled_clients(bench: Bench) -> None:
    """200 clients each send 8 KB of a 1 MiB put and stop; then 200 more send only the headers of
    a get. Right after each, another client stores 1 MiB and starts an actor."""
    await join_nodes(bench, 1, cpus_in_all=4)
    driver = await bench.cluster.start_driver()
    count, value = bench.scaled(200, at_least=64), random.randbytes(_VALUE_BYTES)
    for name, method, sent in (("puts", "InternalKVPut", 8000), ("gets", "InternalKVGet", 0)):
        stalled = [Process(bench.cluster.host).gcs for _ in range(count)]
        await asyncio.gather(*(client.identify() for client in stalled))
        for client in stalled:
            await client.begin_and_stall(method, _VALUE_BYTES, sent)
        async with bench.phase(f"work behind stalled {name}"):
            started = time.perf_counter()
            await driver.gcs.put(b"", name.encode(), value)
            await driver.create_actor()
            bench.facts[f"delay behind stalled {name} (s)"] = time.perf_counter() - started
        check(await driver.gcs.get(b"", name.encode()) == value, "the value was not stored")

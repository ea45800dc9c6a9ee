import random

from benchmarks.fleet.process import Process
from benchmarks.harness.bench import Bench, check, check_count

_VALUE_BYTES = 1000
_CONNECTIONS, _CALLS_AT_ONCE = 8, 64


async def kv(bench: Bench) -> None:
    """Puts and gets of 1 KB: 10,000 keys with 64 calls at once, then 2,000 one by one."""
    clients = [Process(bench.cluster.host).gcs for _ in range(_CONNECTIONS)]

    async def put_then_get(manner: str, count: int, concurrency: int) -> None:
        namespace = manner.encode()
        values = [random.randbytes(_VALUE_BYTES) for _ in range(count)]

        async def put(index: int) -> None:
            await clients[index % _CONNECTIONS].put(namespace, b"key-%d" % index, values[index])

        async def get(index: int) -> None:
            value = await clients[index % _CONNECTIONS].get(namespace, b"key-%d" % index)
            check(value == values[index], "a get did not return what was put")

        await bench.measure(f"puts, {manner}", put, count, concurrency)
        await bench.measure(f"gets, {manner}", get, count, concurrency)
        keys = await bench.cluster.gcs.call("InternalKVKeys", namespace=namespace)
        check_count("keys", len(keys.results), count)

    await put_then_get("concurrent", bench.scaled(10_000), _CALLS_AT_ONCE)
    await put_then_get("one by one", bench.scaled(2000), 1)

import random
from functools import partial

from benchmarks.fleet.process import Process
from benchmarks.harness.bench import Bench, check, check_count
from benchmarks.scenarios.steps import probed_phase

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


async def prefix_delete(bench: Bench) -> None:
    """With a budget of 128 MiB, one call deletes 500,000 keys by their prefix."""
    gcs, count = bench.cluster.gcs, bench.scaled(500_000)
    await gcs.put(b"app", b"kept", b"value")

    async def put(index: int) -> None:
        await gcs.put(b"app", b"doomed/%032d" % index, random.randbytes(100))

    await bench.measure("puts", put, count, _CALLS_AT_ONCE)
    async with probed_phase(bench, "keys deleted", count) as tally:
        deletion = gcs.call("InternalKVDel", namespace=b"app", key=b"doomed/", del_by_prefix=True)
        reply = await tally.timed(deletion, operations=count)
    check_count("deleted keys", reply.deleted_num, count)
    left = await gcs.call("InternalKVKeys", namespace=b"app")
    check(left.results == [b"kept"], "the keys left are not those without the prefix")


async def large_values(bench: Bench) -> None:
    """Values of 1, 10 and 100 MiB are each put and read. Then each is put again without
    `overwrite`, which stores nothing and so shows what gRPC takes to hand the request over."""
    gcs = bench.cluster.gcs
    for size in (bench.scaled(mib << 20) for mib in (1, 10, 100)):
        value, name = random.randbytes(size), f"{size / (1 << 20):.3g} MiB"
        put = partial(gcs.call, "InternalKVPut", namespace=b"app", key=b"%d" % size, value=value)
        async with probed_phase(bench, f"{name} put", 1) as tally:
            check((await tally.timed(put())).added, "a new key was not added")
        async with probed_phase(bench, f"{name} read", 1) as tally:
            found = await tally.timed(gcs.get(b"app", b"%d" % size))
        check(found == value, "a get did not return what was put")
        async with probed_phase(bench, f"{name} put in vain", 1) as tally:
            check(not (await tally.timed(put())).added, "a key was added twice")

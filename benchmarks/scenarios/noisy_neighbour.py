import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable

from benchmarks.fleet.driver import ActorDiedError, Driver
from benchmarks.fleet.gcs_client import RefusedError
from benchmarks.harness.bench import Bench, Tally, check, percentile_ms
from benchmarks.scenarios.steps import check_live_nodes, join_nodes

_ARGUMENT_BYTES, _FUNCTION_BYTES = 90_000, 400_000
_OFFER_SECONDS = 150  # In a minute it would take all of the server's time, as the flood does.
_PAUSE_S = 0.05


async def noisy_neighbour(bench: Bench) -> None:
    """With a budget of 256 MiB, one job offers ten times that in 150 s: 15,000 actors with
    90 KB of arguments, and 3,400 functions of 400 KB. Then it offers 3,000 more actors as fast as
    it can. All along, a small job starts one actor after another."""
    cluster = bench.cluster
    actors, seconds = bench.scaled(15_000), bench.scaled(_OFFER_SECONDS)
    await join_nodes(bench, bench.scaled(40), cpus_in_all=2 * actors)
    noisy, small = await cluster.start_driver(), await cluster.start_driver()
    refusals: Counter[str] = Counter()

    async def offer(kind: str, work: Awaitable[object]) -> None:
        try:
            await work
        except (RefusedError, ActorDiedError) as error:
            check("MEMORY_BUDGET" in str(error), f"a refusal does not name the budget: {error}")
            refusals[kind] += 1

    def add_actor(number: int) -> Awaitable[None]:
        return offer("actors", noisy.create_actor(_ARGUMENT_BYTES))

    def export(number: int) -> Awaitable[None]:
        key = b"RemoteFunction:%s:%d" % (noisy.job.job_id.hex().encode(), number)
        return offer("functions", noisy.gcs.put(b"fun", key, random.randbytes(_FUNCTION_BYTES)))

    usual = await _time_starts(bench, small, "alone", asyncio.sleep(bench.scaled(10)))
    offers = (_paced(add_actor, actors, seconds), _paced(export, bench.scaled(3400), seconds))
    beside_offer = await _time_starts(bench, small, "beside the offer", asyncio.gather(*offers))
    flood = Tally("flood").repeat(add_actor, bench.scaled(3000), 64)
    beside_flood = await _time_starts(bench, small, "beside the flood", flood)

    for name, latencies in (("offer", beside_offer), ("flood", beside_flood)):
        for label, share in (("p50", 0.5), ("p99", 0.99)):
            ratio = percentile_ms(latencies, share) / percentile_ms(usual, share)
            bench.facts[f"starts beside the {name}, times the usual {label}"] = ratio
    bench.facts |= {f"{kind} refused": count for kind, count in refusals.items()}
    await check_live_nodes(bench)


async def _time_starts(
    bench: Bench, driver: Driver, name: str, meanwhile: Awaitable[object]
) -> list[float]:
    """An actor that is refused fails the scenario."""
    other_work = asyncio.ensure_future(meanwhile)
    async with bench.phase(f"a small job's actors start, {name}") as tally:
        while not (tally.operations and other_work.done()):
            await driver.release_actor(await tally.timed(driver.create_actor()))
            await asyncio.sleep(_PAUSE_S)
    await other_work
    return tally.latencies_s


async def _paced(operation: Callable[[int], Awaitable[None]], count: int, seconds: float) -> None:
    """Each is due at its own time, however long the earlier ones take."""
    loop = asyncio.get_running_loop()
    started = loop.time()

    async def when_due(number: int) -> None:
        await asyncio.sleep(started + seconds * number / count - loop.time())
        await operation(number)

    await Tally("offer").repeat(when_due, count, 64)

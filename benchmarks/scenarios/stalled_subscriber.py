from collections.abc import Sequence

from benchmarks.fleet import protos, records
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message
from benchmarks.fleet.subscriber import OBSERVABILITY
from benchmarks.harness.bench import Bench, check, until

_LINES_PER_BATCH, _LINE_BYTES = 500, 100


class _Reader:
    """The numbers of the batches that reached one driver. A batch's `pid` is its number."""

    def __init__(self) -> None:
        self.numbers: list[int] = []

    def __call__(self, messages: Sequence[Message]) -> None:
        for message in messages:
            batch = message.log_batch_message
            check(len(batch.lines) == _LINES_PER_BATCH, "a batch of logs arrived cut short")
            self.numbers.append(int(batch.pid))


async def stalled_subscriber(bench: Bench) -> None:
    """500 MB of logs pass a driver that stops polling and then resumes, and one that keeps up."""
    count = bench.scaled(500_000_000 // (_LINES_PER_BATCH * _LINE_BYTES))
    healthy, frozen = await bench.cluster.start_driver(), await bench.cluster.start_driver()
    healthy.logs.listener = seen_by_healthy = _Reader()
    frozen.logs.listener = seen_by_frozen = _Reader()
    log_monitor = Process(bench.cluster.host).gcs
    job = healthy.job.job_id.hex()
    lines = [records.text_of_size(_LINE_BYTES) for _ in range(_LINES_PER_BATCH)]
    request = protos.service.GcsPublishRequest()
    message = request.pub_messages.add(
        channel_type="RAY_LOG_CHANNEL",
        key_id=job.encode(),
        log_batch_message={"ip": "127.0.0.1", "job_id": job, "lines": lines},
    )

    async def publish(number: int) -> None:
        message.log_batch_message.pid = str(number)
        await log_monitor.call_raw(OBSERVABILITY + "GcsPublish", request.SerializeToString())

    frozen.logs.stall()
    await bench.measure("batches published", publish, count, concurrency=1)
    check(len(seen_by_frozen.numbers) < max(count, 2), "the stalled driver did not stall")

    async with bench.phase("stalled driver resumes") as tally:
        frozen.logs.resume()
        await publish(count)
        caught_up = until(lambda: seen_by_frozen.numbers[-1:] == [count], "it gets new lines")
        await tally.timed(caught_up)
    bench.facts["batches published"] = count + 1
    bench.facts["batches that reached the stalled driver"] = len(seen_by_frozen.numbers)

    await until(lambda: seen_by_healthy.numbers[-1:] == [count], "the healthy driver has the last")
    missed = count + 1 - len(seen_by_healthy.numbers)
    check(
        seen_by_healthy.numbers == list(range(count + 1)),
        f"the healthy driver did not get every batch once and in order ({missed:,} fewer)",
    )

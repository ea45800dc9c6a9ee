"""The process of one run: it launches the server, is the fleet, and writes the figures.

`isolation` starts it in a scratch folder that holds `spec.json`, and reads `run.json` afterwards.
"""

import asyncio
import gc
import os
import resource
import sys
import time
import traceback
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path
from typing import Any

import uvloop

from benchmarks.fleet.cluster import Cluster
from benchmarks.fleet.gcs_client import ServerAccess
from benchmarks.harness import loop_watch, real_cluster
from benchmarks.harness.bench import Bench, CheckFailedError, check
from benchmarks.harness.meter import TreeMeter, disk_bytes
from benchmarks.harness.redis_server import RedisServer
from benchmarks.harness.server import Server, log_tails, make_ray_launch
from benchmarks.harness.spec import RunSpec
from benchmarks.results import RAY, Figures, Run
from benchmarks.scenarios import SCENARIOS
from benchmarks.sizes import mib

_REST_S = 2
_PROGRESS_PERIOD_S = 5
_STALL_TIMEOUT_S = 180


def main() -> None:
    import_module("ray._private.utils").set_kill_on_parent_death_linux()
    scratch = Path.cwd()
    spec = RunSpec.model_validate_json((scratch / "spec.json").read_text())
    _, descriptors_max = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors_max, descriptors_max))
    gc.freeze()
    gc.set_threshold(50_000, 50, 1000)  # The fleet's pauses would pass for the server's latency.

    run = Run(scenario=spec.scenario, server=spec.server)
    try:
        run.figures = uvloop.run(_run(spec, scratch))
        run.error = "; ".join(run.figures.shortfalls) or None
    except Exception as error:
        is_expected = isinstance(error, CheckFailedError | ChildProcessError | ConnectionError)
        run.error = (str(error) if is_expected else traceback.format_exc()) + log_tails(scratch)
    (scratch / "run.json").write_text(run.model_dump_json())


async def _run(spec: RunSpec, scratch: Path) -> Figures:
    scenario = SCENARIOS[spec.scenario]
    for name, value in scenario.settings.items():
        os.environ.setdefault(f"GCS_SERVER_{name}", value)
    os.environ["PYTHONPATH"] = str(spec.source_tree)
    if scenario.watches_loop and not spec.profiler:
        loop_watch.watch_later_servers(scratch)
    make_ray_launch(spec, scratch)

    async with AsyncExitStack() as stack:
        launched_at = time.perf_counter()
        if scenario.uses_real_ray:
            server = stack.enter_context(real_cluster.running(scenario.ray_config))
        elif scenario.has_standby or (scenario.restarts and spec.server == RAY):
            if spec.server != RAY:
                os.environ["RAY_ENABLE_GCS_LEADER_ELECTION"] = "1"
            redis = stack.enter_context(RedisServer(scratch / "redis"))
            server = Server.launch(scratch, scenario.ray_config, redis.address)
        else:
            server = Server.launch(scratch, scenario.ray_config)
        stack.push_async_callback(server.stop, is_profiled=bool(spec.profiler))
        cluster = Cluster(ServerAccess(await server.wait_for_port(), os.environ["RAY_AUTH_TOKEN"]))
        await cluster.connect()
        stack.callback(cluster.host.close)
        startup_s = time.perf_counter() - launched_at

        meter = TreeMeter(server.process.pid)
        meter.start()
        stack.callback(meter.stop)
        bench = Bench(spec, server, meter, cluster)
        stack.push_async_callback(lambda: bench.server.stop(is_profiled=bool(spec.profiler)))
        return await _supervise(bench, spec, _measure(bench, spec, startup_s))


async def _measure(bench: Bench, spec: RunSpec, startup_s: float) -> Figures:
    scenario = SCENARIOS[spec.scenario]
    server, meter, cluster = bench.server, bench.meter, bench.cluster
    server.pid = await bench.serving_pid()
    start_rss_bytes = meter.rss_bytes()
    await bench.sample_status("start")

    cpu_before_s = meter.cpu_s()
    if not scenario.uses_real_ray:
        await cluster.start_head(server.node_id)
    await scenario.run(bench)
    server = bench.server  # Another one, after a failover.
    server_cpu_s, seconds = meter.cpu_s() - cpu_before_s, meter.elapsed_s

    await asyncio.sleep(_REST_S)
    await bench.sample_status("rest")
    liveness = await cluster.gcs.call("CheckAlive", node_ids=list(cluster.raylets))
    check(all(liveness.raylet_alive), "the server marked a live node dead")
    check(await bench.serving_pid() == server.pid, "the server crashed and was restarted")
    rest_rss_bytes = meter.rss_bytes()
    if not spec.profiler:
        bench.check_growth_is_explained()
    return Figures(
        peak_rss_bytes=meter.peak_rss_bytes,
        start_rss_bytes=start_rss_bytes,
        rest_rss_bytes=rest_rss_bytes,
        startup_s=startup_s,
        seconds=seconds,
        server_cpu_s=server_cpu_s,
        disk_bytes=disk_bytes(server.session_dir),
        store_bytes=disk_bytes(server.session_dir / "lean_gcs"),
        calls=cluster.host.access.calls,
        retried_calls=cluster.host.access.retries,
        phases=bench.phases,
        facts=bench.facts,
        shortfalls=bench.shortfalls,
        status=bench.status,
        rss_timeline=meter.timeline,
    )


async def _supervise(bench: Bench, spec: RunSpec, work: Coroutine[Any, Any, Figures]) -> Figures:
    """Show progress, and give up when the fleet fails, the server exits or nothing advances."""
    task, failure = asyncio.create_task(work), bench.cluster.host.failure
    watched: list[asyncio.Future[Any]] = [task, failure]
    progress, progressed_at = "", time.monotonic()
    try:
        while True:
            await asyncio.wait(
                watched, timeout=_PROGRESS_PERIOD_S, return_when=asyncio.FIRST_COMPLETED
            )
            bench.server.check_running()
            if failure.done():
                failure.result()
            if task.done():
                return task.result()
            tally = bench.tally
            count = f" {tally.operations:,}/{tally.expected:,}" if tally.expected else ""
            if tally.name + count != progress:
                progress, progressed_at = tally.name + count, time.monotonic()
            check(time.monotonic() - progressed_at < _STALL_TIMEOUT_S, f"stuck at: {progress}")
            state = f"{bench.meter.elapsed_s:.0f} s, {mib(bench.meter.rss_bytes())} MiB"
            print(f"  {spec.label}: {progress} ({state})", file=sys.stderr, flush=True)
    finally:
        task.cancel()


if __name__ == "__main__":
    main()

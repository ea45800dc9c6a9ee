"""What it costs to watch the server: `python -m benchmarks.observing always-on | profilers`."""

import asyncio
import linecache
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import click
import psutil
import uvloop

from benchmarks import ROOT, options
from benchmarks.fleet.gcs_client import GcsClient, ServerAccess
from benchmarks.harness.bench import until
from benchmarks.harness.isolation import run_isolated
from benchmarks.harness.spec import RunSpec
from benchmarks.results import OURS
from benchmarks.sizes import mib

_MOST_SHARE = 0.03
_SAMPLES_PER_SECOND = 500
_FRAME = re.compile(r"(.*) \((.*):(\d+)\)")
# Lines outside gcs/diagnostics/ that exist only to count or to time something.
_COUNTING = re.compile(r"\.calls \+= 1|latency\.add|_started = time|journal\.note|counters\[")
_LEFT_OUT = ("<frozen importlib", "build_server", "Server.start", "gcs/services/admin")
_CALLS_AT_ONCE = 16
_PROFILERS = {
    "none": [],
    "cpu": ["cpu"],
    "cpu --native": ["cpu", "--native"],
    "memory": ["memory"],
    "memory --leaks": ["memory", "--leaks"],
    "none, afterwards": [],
}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("always-on")
@options.scenarios
@options.scale
def always_on(scenarios: tuple[str, ...], scale: float) -> None:
    """The share of py-spy's samples that goes to histograms, counters, the journal and history."""
    shares = []
    for scenario in scenarios or ("kv", "many_actors", "many_tasks"):
        counts = sample(scenario, scale)
        shares.append(counts[True] / counts.total())
        click.echo(f"{scenario}: {shares[-1]:.2%} ({counts[True]} of {counts.total()} samples)")
    if max(shares) >= _MOST_SHARE:
        raise click.ClickException(f"What is always on must cost under {_MOST_SHARE:.0%}.")


def sample(scenario: str, scale: float) -> Counter[bool]:
    with tempfile.NamedTemporaryFile("r") as stacks:
        py_spy = [
            *(str(Path(sys.executable).with_name("py-spy")), "record", "--full-filenames"),
            *("--format=raw", f"--rate={_SAMPLES_PER_SECOND}", f"--output={stacks.name}"),
            # If it pauses the server, py-spy sometimes never ends after the server has.
            *("--nonblocking", "--", sys.executable),
        ]
        spec = RunSpec(scenario=scenario, server=OURS, scale=scale, profiler=py_spy, label=scenario)
        if error := run_isolated(spec).error:
            raise click.ClickException(error)
        return count_samples(stacks.read())


def count_samples(stacks: str) -> Counter[bool]:
    """By whether the sample went to watching. Start-up and GetStatus are left out."""
    counts: Counter[bool] = Counter()
    for line in stacks.splitlines():
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        # py-spy takes a thread that only waits for a core for busy, so other threads do not count.
        is_callback = (
            "/gcs/server/__main__.py" in stack and "/gcs/server/__main__.py" not in frames[-1]
        )
        if is_callback and not any(word in stack for word in _LEFT_OUT):
            counts[any(map(_is_watching, frames))] += int(count)
    return counts


def _is_watching(frame: str) -> bool:
    if not (match := _FRAME.fullmatch(frame)):
        return False
    return "/gcs/diagnostics/" in match[2] or bool(
        _COUNTING.search(linecache.getline(match[2], int(match[3])))
    )


@main.command("profilers")
@click.option("--seconds", type=click.IntRange(1, 60), default=5, show_default=True)
def profilers(seconds: int) -> None:
    """KV puts and gets of 1 KB on one server, under each profiler in turn."""
    ray = find_spec("ray")
    if ray is None or ray.origin is None:
        raise click.ClickException("Ray is not installed, and its jemalloc is needed.")
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "HOME": folder,
            "PYTHONPATH": str(ROOT),
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
        }
        jemalloc = str(Path(ray.origin).with_name("core") / "libjemalloc.so")
        command = [sys.executable, "-m", "gcs.server", f"--session-dir={folder}", "--node-id=0"]
        server = psutil.Popen(
            command, env=environment | {"LD_PRELOAD": jemalloc}, stdout=subprocess.DEVNULL
        )
        try:
            uvloop.run(_compare_profilers(server, Path(folder), environment, seconds))
        finally:
            server.kill()
            server.wait()


async def _compare_profilers(
    server: psutil.Process, folder: Path, environment: dict[str, str], seconds: int
) -> None:
    port_file = folder / "gcs_server_port_0"
    await until(port_file.exists, "the server serves")
    access = ServerAccess(int(port_file.read_text()), environment["RAY_AUTH_TOKEN"])
    gcs = GcsClient(access)
    await gcs.identify()
    await _load(gcs, 1)
    click.echo(f"{'Profiler':<18}{'µs/call':>9}{'Calls/s':>9}{'Worst ms':>10}{'RSS MiB':>9}")
    for name, words in _PROFILERS.items():
        caller = None
        if words:
            caller = await asyncio.create_subprocess_exec(
                *(str(Path(sys.executable).with_name("gcs")), "profile", *words),
                *(f"--seconds={seconds + 2}", f"--address=127.0.0.1:{access.port}"),
                cwd=folder,
                env=environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        # The worst latency covers the profile's start and end too. The other figures do not.
        worst_s = 0.0
        while caller and caller.returncode is None and not await _is_profiling(gcs):
            worst_s = max(worst_s, (await _load(gcs, 0.05))[1])
        cpu_before_s = sum(server.cpu_times()[:2])
        calls, slowest_s = await _load(gcs, seconds)
        cpu_s, rss = sum(server.cpu_times()[:2]) - cpu_before_s, server.memory_info().rss
        if caller:
            worst_s = max(worst_s, (await _load(gcs, 3))[1])
            if await caller.wait():
                raise click.ClickException(f"gcs profile {name} failed.")
        click.echo(
            f"{name:<18}{cpu_s / calls * 1e6:>9.0f}{calls / seconds:>9.0f}"
            f"{max(worst_s, slowest_s) * 1000:>10.0f}{mib(rss):>9}"
        )


async def _is_profiling(gcs: GcsClient) -> bool:
    return b'"profile": null' not in await gcs.call_path("/lean_gcs.Admin/GetStatus")


async def _load(gcs: GcsClient, seconds: float) -> tuple[int, float]:
    """How many calls were made, and how long the slowest pair took."""
    value, deadline = os.urandom(1000), time.monotonic() + seconds
    latencies_s: list[float] = []

    async def put_and_get(key: bytes) -> None:
        while (started := time.monotonic()) < deadline:
            await gcs.put(b"", key, value)
            await gcs.get(b"", key)
            latencies_s.append(time.monotonic() - started)

    await asyncio.gather(*(put_and_get(b"%d" % number) for number in range(_CALLS_AT_ONCE)))
    return 2 * len(latencies_s), max(latencies_s, default=0.0)


if __name__ == "__main__":
    main()

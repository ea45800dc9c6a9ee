"""Times KV gets from a process of its own, so that a busy fleet cannot add to their latency."""

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvloop

from benchmarks import ROOT
from benchmarks.fleet.gcs_client import GcsClient, ServerAccess

_PAUSE_S = 0.005


@asynccontextmanager
async def timing_gets(access: ServerAccess) -> AsyncIterator[list[tuple[float, float]]]:
    """The list is filled on exit with each get's start, on `perf_counter`, and its seconds."""
    probe = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", __name__, str(access.port)),
        cwd=ROOT,
        env=os.environ | {"RAY_AUTH_TOKEN": access.token},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    gets: list[tuple[float, float]] = []
    try:
        if probe.stdout:
            await probe.stdout.readline()
        yield gets
        output, _ = await probe.communicate(b"\n")
        if probe.returncode:
            raise ChildProcessError(f"the KV probe exited with status {probe.returncode}")
        gets += map(tuple, json.loads(output))
    finally:
        if probe.returncode is None:
            probe.kill()


async def _probe(access: ServerAccess) -> None:
    gcs, value = GcsClient(access), os.urandom(1000)
    await gcs.identify()
    await gcs.put(b"probe", b"key", value)
    stopped = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, stopped.set)
    print("ready", flush=True)
    gets = []
    while not stopped.is_set():
        started = time.perf_counter()
        if await gcs.get(b"probe", b"key") != value:
            raise ValueError("a get returned the wrong value")
        gets.append((started, time.perf_counter() - started))
        await asyncio.sleep(_PAUSE_S)
    asyncio.get_running_loop().remove_reader(sys.stdin)
    os.set_blocking(sys.stdout.fileno(), True)
    json.dump(gets, sys.stdout)


if __name__ == "__main__":
    uvloop.run(_probe(ServerAccess(int(sys.argv[1]), os.environ["RAY_AUTH_TOKEN"])))

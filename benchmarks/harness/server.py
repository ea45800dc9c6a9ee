"""The server under test, started by Ray's own launcher: same flags, preload and signal mask."""

import asyncio
import contextlib
import json
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from benchmarks.fleet import records
from benchmarks.harness.spec import RunSpec
from benchmarks.results import RAY

_services: Any = import_module("ray._private.services")
_RAY_EXECUTABLE = Path(_services.GCS_SERVER_EXECUTABLE)
_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 60
_LOG_TAIL_LINES = 15
# Ray's launcher blocks SIGINT, which is how py-spy is told to write its graph.
_INTERRUPTIBLE = [
    sys.executable,
    "-c",
    (
        "import os, sys; from signal import *; signal(SIGINT, SIG_DFL); "
        "pthread_sigmask(SIG_UNBLOCK, {SIGINT}); os.execv(sys.argv[1], sys.argv[1:])"
    ),
]


def make_ray_launch(spec: RunSpec, scratch: Path) -> None:
    """From now on, Ray's launcher in this process starts the server that `spec` names."""
    _services.GCS_SERVER_EXECUTABLE = str(_executable(spec, scratch))


def _executable(spec: RunSpec, scratch: Path) -> Path:
    if spec.server == RAY:
        moved_aside = _RAY_EXECUTABLE.with_name("gcs_server.ray-original")  # By `gcs install`.
        return moved_aside if moved_aside.exists() else _RAY_EXECUTABLE
    if not spec.profiler:
        return Path(sys.executable).with_name("gcs_server")
    # Profilers watch the server itself, without its supervisor, and need the system's allocator.
    command = shlex.join([*_INTERRUPTIBLE, *spec.profiler, "-m", "gcs.server"])
    log = shlex.quote(str(scratch / "profiler.log"))
    script = scratch / "gcs_server"
    script.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {command} "$@" >>{log} 2>&1\n')
    script.chmod(0o700)
    return script


class Server:
    """A launched server. `pid` is the process that serves, which may be a child of `process`."""

    _start: Callable[..., Any]
    launch_another: Callable[[], "Server"]
    """On the same Redis, as if on another machine."""

    def __init__(self, process: subprocess.Popen[bytes], session_dir: Path, node_id: bytes) -> None:
        self.process = process
        self.session_dir = session_dir
        self.node_id = node_id
        self.pid = process.pid

    @classmethod
    def launch(
        cls, scratch: Path, ray_config: Mapping[str, object], redis_address: str | None = None
    ) -> "Server":
        session_dir = scratch / time.strftime("session_%Y-%m-%d_%H-%M-%S_000000_1")
        logs = session_dir / "logs"
        logs.mkdir(parents=True)
        node_id = records.new_id()
        spilling = {"type": "filesystem", "params": {"directory_path": str(session_dir)}}
        start = partial(
            _services.start_gcs_server,
            redis_address=redis_address,
            log_dir=str(logs),
            stdout_filepath=str(logs / "gcs_server.out"),
            stderr_filepath=str(logs / "gcs_server.err"),
            session_name=session_dir.name,
            config={
                "automatic_object_spilling_enabled": True,
                "object_spilling_config": json.dumps(spilling),
                "is_external_storage_type_fs": True,
                **ray_config,
            },
            fate_share=True,
            metrics_agent_port=0,
            node_ip_address="127.0.0.1",
            session_dir=str(session_dir),
            node_id=node_id.hex(),
        )
        server = cls(start(gcs_server_port=0).process, session_dir, node_id)
        server._start = start
        server.launch_another = partial(cls.launch, scratch / "next", ray_config, redis_address)
        return server

    @property
    def log(self) -> str:
        return (self.session_dir / "logs/gcs_server.out").read_text(errors="replace")

    def signal_tree(self, number: int) -> None:
        root = psutil.Process(self.process.pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def crash_and_relaunch(self, port: int) -> None:
        """Kill the whole tree, and start it again with the same flags and port."""
        self.signal_tree(signal.SIGKILL)
        self.process.wait()
        while _is_listening(port):
            time.sleep(0.002)
        self.process = self._start(gcs_server_port=port).process

    async def wait_for_port(self) -> int:
        port_file = self.session_dir / f"gcs_server_port_{self.node_id.hex()}"
        async with asyncio.timeout(_START_TIMEOUT_S):
            while not port_file.exists():
                self.check_running()
                await asyncio.sleep(0.005)
        return int(port_file.read_text())

    def check_running(self) -> None:
        if (status := self.process.poll()) is not None:
            raise ChildProcessError(f"the server exited with status {status}")

    async def stop(self, *, is_profiled: bool) -> None:
        """A profiler must end in order, to write what it saw. Any other server is just killed."""
        if self.process.poll() is not None:
            return
        root = psutil.Process(self.process.pid)
        tree = [root, *root.children(recursive=True)]
        try:
            if is_profiled:
                if root.name() == "py-spy":  # It can miss the exit of a server that it has paused.
                    root.send_signal(signal.SIGINT)
                else:
                    next((each for each in tree if each.pid == self.pid), root).terminate()
                await asyncio.to_thread(self.process.wait, _STOP_TIMEOUT_S)
        finally:
            for process in tree:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def log_tails(scratch: Path) -> str:
    logs = [*scratch.glob("**/logs/gcs_server.*"), *scratch.glob("profiler.log")]
    # A real worker that crashes says why here, and the folder is about to go.
    logs += [
        log for log in scratch.glob("**/logs/worker-*.err") if "***" in log.read_text("latin-1")
    ]
    tails = {log.name: log.read_text(errors="replace").splitlines() for log in logs}
    return "".join(
        f"\nEnd of {name}:\n" + "\n".join(line[:300] for line in lines[-_LOG_TAIL_LINES:])
        for name, lines in tails.items()
        if lines
    )

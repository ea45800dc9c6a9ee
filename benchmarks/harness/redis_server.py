"""A real `redis-server` on loopback, for tests and benchmarks."""

import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

_START_TIMEOUT_S = 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


class RedisServer:
    """`config` is further lines of redis.conf. It keeps nothing on disk unless told to."""

    def __init__(self, folder: Path, *config: str, password: str = "", sentinel: bool = False):
        self.folder = folder
        self.port = free_port()
        self.password = password
        self.process: subprocess.Popen[bytes] | None = None
        self.client: Any = redis.Redis(
            "127.0.0.1", self.port, password=password or None, retry=Retry(NoBackoff(), 1)
        )
        self._command = ["redis-server", str(folder / "redis.conf")] + ["--sentinel"] * sentinel
        lines = ["bind 127.0.0.1", f"port {self.port}", f"dir {folder}", *config]
        lines += [] if sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        lines += [f"requirepass {password}"] if password else []
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "redis.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self) -> "RedisServer":
        return self.start()

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def flags(self) -> list[str]:
        """What Ray passes to a `gcs_server` that is to use this Redis."""
        password = [f"--redis_password={self.password}"] if self.password else []
        return ["--redis_address=127.0.0.1", f"--redis_port={self.port}", *password]

    def start(self) -> "RedisServer":
        log = self.folder / "redis.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=output)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while True:
            try:
                self.client.ping()
                return self
            except redis.ConnectionError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.close()
                    raise ChildProcessError(f"Redis did not start:\n{log.read_text()}") from None
                time.sleep(0.01)

    def stop(self) -> None:
        """Save and exit, as for an upgrade. `start` brings it back with its data."""
        self.client.shutdown(save=True)
        if self.process:
            self.process.wait()

    def freeze(self) -> None:
        """Its connections stay open and nothing is answered, as in a network partition."""
        if self.process:
            self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        if self.process:
            self.process.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self.client.close()
        if self.process:
            self.process.kill()
            self.process.wait()

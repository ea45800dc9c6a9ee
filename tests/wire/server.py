"""Our real server in a process of its own, and a client that uses Ray's message classes."""

import base64
import json
import os
import re
import secrets
import select
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import grpc
import psutil
from ray.core.generated import autoscaler_pb2, gcs_service_pb2

from benchmarks.harness.redis_server import free_port
from gcs.protos.own_pb2 import Document
from gcs.server.supervisor import LAST_START_VARIABLE
from tests.cli.commands import SERVER_SCRIPT
from tests.real_ray.harness.waiting import wait_until

REPOSITORY = Path(__file__).resolve().parents[2]
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # Each channel is a connection of its own.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
]
RAY_METHODS = {
    f"/{service.full_name}/{method.name}": method
    for module in (gcs_service_pb2, autoscaler_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
JEMALLOC = str(Path(find_spec("ray").origin).parent / "core/libjemalloc.so")
AS_UNDER_RAY = {"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": "narenas:1"}


def path_of(name):
    """`Service/Method`, or just `Method` where only one service has it."""
    (path,) = [path for path in RAY_METHODS if path.endswith((f"/{name}", f".{name}"))]
    return path


class Client:
    def __init__(self, address, token):
        self.channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def start(self, method, /, timeout_s=30, **fields):
        """A future of the reply. `fields` are those of Ray's request message."""
        path = path_of(method)
        schema = RAY_METHODS[path]
        call = self.channel.unary_unary(
            path, response_deserializer=schema.output_type._concrete_class.FromString
        )
        request = schema.input_type._concrete_class(**fields).SerializeToString()
        return call.future(request, metadata=self.metadata, timeout=timeout_s)

    def call(self, method, /, **fields):
        return self.start(method, **fields).result()

    def raw(self, path, request=b"", timeout_s=30, metadata=None):
        metadata = self.metadata if metadata is None else metadata
        return self.channel.unary_unary(path)(request, metadata=metadata, timeout=timeout_s)

    def admin(self, method, **arguments):
        request = Document(json=json.dumps(arguments)).SerializeToString()
        return json.loads(Document.FromString(self.raw(f"/lean_gcs.Admin/{method}", request)).json)

    def status(self):
        return self.admin("GetStatus")


class Server:
    """`settings` are ours, as {"MEMORY_BUDGET": "256MiB"}; `ray_config` is Ray's."""

    def __init__(self, folder, settings=None, ray_config=None, flags=(), environment=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.token = secrets.token_hex(16)
        self.port = 0
        self.process = None
        self.may_log_tracebacks = False
        self.flags = [
            f"--session-dir={self.folder}",
            f"--log_dir={self.folder / 'logs'}",
            "--node-ip-address=127.0.0.1",
            f"--config_list={base64.b64encode(json.dumps(ray_config or {}).encode()).decode()}",
            *flags,
        ]
        ours = ("RAY_", "GCS_SERVER_", "LEAN_GCS_", "KUBERNETES_")
        self.environment = {
            **{name: text for name, text in os.environ.items() if not name.startswith(ours)},
            **{f"GCS_SERVER_{name}": str(value) for name, value in (settings or {}).items()},
            "HOME": str(self.folder),
            "PYTHONMALLOC": "malloc",  # As under the supervisor.
            "PYTHONPATH": str(REPOSITORY),
            "RAY_AUTH_TOKEN": self.token,
            **(environment or {}),
        }
        self._clients = []

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def log(self):
        return (self.folder / "stdout").read_text()

    @property
    def errors(self):
        return (self.folder / "stderr").read_text()

    @property
    def rss(self):
        return self._memory("VmRSS")

    @property
    def peak_rss(self):
        return self._memory("VmHWM")

    def _memory(self, name):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{name}:\s+(\d+)", status)[1]) << 10

    def try_start(self, *, as_restart=False):
        """True once it serves, on its earlier port if it had one. False if it exits instead.
        `as_restart` tells it what the supervisor would."""
        restart = {LAST_START_VARIABLE: self._last_start} if as_restart else {}
        reader, writer = os.pipe()
        command = [sys.executable, "-m", "gcs.server", *self.flags]
        with open(self.folder / "stdout", "a") as out, open(self.folder / "stderr", "a") as errors:
            self.process = subprocess.Popen(
                [*command, f"--gcs_server_port={self.port}"],
                env=self.environment | {"LEAN_GCS_READY_FD": str(writer)} | restart,
                stdout=out,
                stderr=errors,
                pass_fds=[writer],
            )
        os.close(writer)
        with open(reader) as ready:
            assert select.select([ready], [], [], 90)[0], "The server neither served nor exited"
            if not (line := ready.readline()):
                self.process.wait(30)
                return False
        port, self._last_start = line.split(maxsplit=1)
        self.port = int(port)
        return True

    def start(self):
        assert self.try_start(), self.errors
        return self

    def start_supervised(self, launcher=(SERVER_SCRIPT,)):
        """Then `process` is the supervisor."""
        self.port = free_port()
        command = [*launcher, *self.flags, f"--gcs_server_port={self.port}"]
        with open(self.folder / "stdout", "w") as out, open(self.folder / "stderr", "w") as errors:
            self.process = subprocess.Popen(
                command, env=self.environment, stdout=out, stderr=errors
            )
        self.serving(life=1)
        return self

    def serving(self, life):
        """The process under the supervisor, once it is the first, second, ... to serve."""
        wait_until(lambda: self.log.count("serves on port") >= life, f"life {life} serves")
        self.connect().call("GetClusterId")  # By then it has told its supervisor.
        return psutil.Process(self.process.pid).children()[0]

    def inject(self, source):
        """Python that runs in the server before anything else."""
        (self.folder / "sitecustomize.py").write_text(source)
        self.environment["PYTHONPATH"] += f":{self.folder}"
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def connect(self):
        self._clients.append(Client(self.address, self.token))
        return self._clients[-1]

    def close(self):
        self.kill()
        for client in self._clients:
            client.channel.close()

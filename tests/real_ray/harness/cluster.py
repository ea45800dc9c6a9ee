"""A Ray cluster on our server, seen from a test."""

import contextlib
import json
from dataclasses import dataclass

import grpc
import psutil
import ray
from google.protobuf.wrappers_pb2 import BytesValue
from ray.cluster_utils import Cluster as RayNodes
from ray.core.generated import gcs_service_pb2

from tests.real_ray.harness.remote_python import RemotePython, kept
from tests.real_ray.harness.waiting import wait_until

# Ray's system config for noticing a killed raylet in about 2 s instead of 15.
QUICK_HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_timeout_ms": 2000,
    "health_check_failure_threshold": 3,
}
_CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
]


class Cluster:
    """A cluster that is running in `sandbox`, however it was started."""

    def __init__(self, sandbox, address):
        self.sandbox = sandbox
        self.address = address
        self._shared_driver = None

    def driver(self, **init_options):
        """A new process that has called `ray.init`. Closing it ends its job."""
        driver = RemotePython(self.sandbox)
        driver.call(_connect, self.address, {"namespace": "tests", **init_options})
        return driver

    def shared_driver(self):
        """One driver for many tests, since a job starts its own workers. Replaced if it is lost."""
        if self._shared_driver is None or not self._shared_driver.is_usable:
            self._shared_driver = self.driver()
        return self._shared_driver

    def status(self):
        """What `/lean_gcs.Admin/GetStatus` says. Ray's own server has no such method."""
        # Not through `gcs.admin_client`: beside an older Ray, lean-gcs is not installed.
        reply = self._call("/lean_gcs.Admin/GetStatus", BytesValue(value=b"{}"))
        return json.loads(BytesValue.FromString(reply).value)

    def server(self):
        """The process that Ray knows as its GCS, once proven to be our server."""
        process = psutil.Process(int(self.kv_get(b"gcs_pid")))
        assert "gcs.server" in process.cmdline(), f"{process} is not our server"
        assert self.status()["pid"] == process.pid, "`gcs_pid` names another server"
        return process

    def supervisor(self):
        return self.server().parent()

    def crash_server(self):
        """Kill the server, and wait until its supervisor has brought it back."""
        server, supervisor = self.server(), self.supervisor()
        server.kill()
        wait_until(lambda: not server.is_running(), "the supervisor has seen it die")
        assert self.supervisor() == supervisor

    @contextlib.contextmanager
    def serving(self, *methods):
        """Prove that the block made our server, with no restart, serve each of these methods."""
        server = self.server()
        before = self.status()["calls"]
        yield

        def has_served(method):
            return self.status()["calls"].get(method, 0) > before.get(method, 0)

        for method in methods:
            wait_until(lambda m=method: has_served(m), f"our server has served {method}", 15)
        assert self.server() == server, "The server crashed and was restarted"

    def kv_get(self, key, namespace=b""):
        request = gcs_service_pb2.InternalKVGetRequest(key=key, namespace=namespace)
        reply = self._call("/ray.rpc.InternalKVGcsService/InternalKVGet", request)
        return gcs_service_pb2.InternalKVGetReply.FromString(reply).value

    def _call(self, path, request):
        with grpc.insecure_channel(self.address, _CHANNEL_OPTIONS) as channel:
            return channel.unary_unary(path)(
                request.SerializeToString(),
                metadata=[("authorization", f"Bearer {self.sandbox.token}")],
                timeout=30,
                wait_for_ready=True,
            )


@dataclass(frozen=True)
class Node:
    id: str
    raylet: psutil.Process


class RayCluster(Cluster):
    """Starts a head node, and further raylets on request. The sandbox ends them all.

    `settings` are our server's, such as {"MEMORY_BUDGET": "256MiB"}; `system_config` is Ray's.
    Other options go to `ray.cluster_utils.Cluster.add_node`, such as `num_cpus` and `labels`.
    """

    def __init__(self, sandbox, settings=None, system_config=None, **head_options):
        for name, value in (settings or {}).items():
            sandbox.environment[f"GCS_SERVER_{name}"] = str(value)
        self._host = RemotePython(sandbox, launcher=("gcs", "run", "--"))
        super().__init__(sandbox, self._host.call(_start_head, system_config or {}, head_options))
        self.head = self._node(self._host.call(lambda: _identify(kept().nodes.head_node)))
        self.server()

    def add_node(self, **options):
        return self._node(self._host.call(lambda: _identify(kept().nodes.add_node(**options))))

    def kill_node(self, node):
        """As a power cut would: the raylet tells nobody, and its workers follow it."""
        for process in [node.raylet, *node.raylet.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    @staticmethod
    def _node(identity):
        node_id, raylet_pid = identity
        return Node(node_id, psutil.Process(raylet_pid))


def _connect(address, init_options):
    ray.init(address=address, **init_options)


def _start_head(system_config, options):
    defaults = {"include_dashboard": False, "dashboard_port": 0, "dashboard_agent_listen_port": 0}
    kept().nodes = RayNodes()
    kept().nodes.add_node(_system_config=system_config, **defaults | options)
    return kept().nodes.address


def _identify(node):
    return node.node_id, node.all_processes["raylet"][0].process.pid

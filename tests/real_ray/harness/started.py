"""A cluster made with `ray start`, whose head can be lost and replaced."""

import shutil

from ray._private.node import Node
from ray._private.parameter import RayParams

from benchmarks.harness.redis_server import free_port
from tests.real_ray.harness.cluster import Cluster
from tests.real_ray.harness.remote_python import RemotePython, kept
from tests.real_ray.harness.waiting import wait_until

_NODE_OPTIONS = (
    "--min-worker-port=0",
    "--max-worker-port=0",
    "--dashboard-agent-listen-port=0",
    f"--object-store-memory={100 << 20}",
)


class StartedCluster(Cluster):
    """Nothing runs until `start_head`. Each node has a folder of its own, as if it were a host."""

    def __init__(self, sandbox):
        self._port = free_port()
        super().__init__(sandbox, f"127.0.0.1:{self._port}")
        self._folders = 0
        self._hosts = []
        self.head = self.head_folder = None

    def start_head(self, *options, ours=True):
        """Without `ours`, Ray starts its own server."""
        self.head_folder = self._new_folder()
        self.head = self._start(
            *(("gcs", "run", "--") if ours else ()),
            *("ray", "start", "--head", f"--port={self._port}", f"--temp-dir={self.head_folder}"),
            *("--include-dashboard=false", f"--ray-client-server-port={free_port()}", *options),
        )

    def add_node(self, num_cpus):
        """Not by `ray start`, which joins no cluster while Ray is held to loopback."""
        self._hosts.append(RemotePython(self.sandbox))
        self._hosts[-1].call(_join, self.address, str(self._new_folder()), num_cpus)

    def lose_head(self):
        """Every process of the head is killed, and its disk goes too."""
        self.sandbox.kill(self.head)
        shutil.rmtree(self.head_folder)

    def _new_folder(self):
        self._folders += 1
        return self.sandbox.home / f"n{self._folders}"

    def _start(self, *command):
        process = self.sandbox.start(*command, *_NODE_OPTIONS)
        if "--block" in command:
            wait_until(
                lambda: "will now block" in process.output.read_text() or process.poll(),
                "the node has started",
            )
        else:
            process.wait(120)
        assert not process.poll(), process.output.read_text()
        return process


def _join(address, folder, num_cpus):
    options = RayParams(
        gcs_address=address,
        temp_dir=folder,
        num_cpus=num_cpus,
        object_store_memory=100 << 20,
        node_manager_port=0,
        min_worker_port=0,
        max_worker_port=0,
        dashboard_agent_listen_port=0,
    )
    kept().node = Node(options, head=False)

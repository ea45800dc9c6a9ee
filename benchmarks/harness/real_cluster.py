"""A cluster of real raylets around the server under test, with this process as its driver."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.harness.server import Server

ray: Any = import_module("ray")

CPUS_PER_NODE = 2
_OBJECT_STORE_BYTES = 100 << 20


@contextmanager
def running(ray_config: Mapping[str, object]) -> Iterator[Server]:
    cluster = import_module("ray.cluster_utils").Cluster()
    node = {"num_cpus": CPUS_PER_NODE, "object_store_memory": _OBJECT_STORE_BYTES}
    try:
        head = cluster.add_node(**node, include_dashboard=False, _system_config=dict(ray_config))
        cluster.add_node(**node)
        ray.init(address=cluster.address, logging_level="error", log_to_driver=False)
        process = head.all_processes["gcs_server"][0].process
        yield Server(process, Path(head.get_session_dir_path()), bytes.fromhex(head.node_id))
    finally:
        ray.shutdown()
        cluster.shutdown()

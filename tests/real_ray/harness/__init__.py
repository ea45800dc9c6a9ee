"""Real Ray clusters on our server, for tests. BUILD.md shows how to use them."""

from tests.real_ray.harness.cluster import QUICK_HEALTH_CHECKS, Cluster, RayCluster
from tests.real_ray.harness.isolation import isolated_python
from tests.real_ray.harness.remote_python import RemotePython, in_driver, kept
from tests.real_ray.harness.sandbox import REPOSITORY, Sandbox, sandbox_for
from tests.real_ray.harness.started import StartedCluster
from tests.real_ray.harness.waiting import is_running, wait_until

__all__ = [
    "QUICK_HEALTH_CHECKS",
    "REPOSITORY",
    "Cluster",
    "RayCluster",
    "RemotePython",
    "Sandbox",
    "StartedCluster",
    "in_driver",
    "is_running",
    "isolated_python",
    "kept",
    "sandbox_for",
    "wait_until",
]

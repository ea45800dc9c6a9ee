import pytest

from tests.real_ray.harness import QUICK_HEALTH_CHECKS, RayCluster, sandbox_for


@pytest.fixture(scope="package")
def cluster(request):
    """A head with the dashboard, shared by this folder. Tests leave its CPUs free."""
    sandbox = sandbox_for(request)
    config = {**QUICK_HEALTH_CHECKS, "metrics_report_interval_ms": 1000}
    # Only a killed raylet is meant to fail its checks, and it does so at once.
    config["health_check_timeout_ms"] = 30_000
    cluster = RayCluster(sandbox, system_config=config, num_cpus=2, include_dashboard=True)
    sandbox.environment["RAY_ADDRESS"] = cluster.address
    return cluster

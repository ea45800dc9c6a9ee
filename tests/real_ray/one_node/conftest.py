import pytest

from tests.real_ray.harness import RayCluster, sandbox_for


@pytest.fixture(scope="package")
def cluster(request):
    """One node with the dashboard, shared by this folder. Tests leave its CPUs free."""
    sandbox = sandbox_for(request)
    sandbox.environment["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"
    # By default a driver pins its package for ten minutes, whatever becomes of its job.
    sandbox.environment["RAY_RUNTIME_ENV_TEMPORARY_REFERENCE_EXPIRATION_S"] = "5"
    return RayCluster(sandbox, num_cpus=2, include_dashboard=True)

import pytest

from tests.real_ray.harness import sandbox_for


@pytest.fixture
def sandbox(request):
    return sandbox_for(request)


@pytest.fixture
def driver(cluster):
    """For tests whose module or package defines a `cluster` fixture."""
    return cluster.shared_driver()

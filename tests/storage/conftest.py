import pytest

from tests.storage.state import NO_HEALTH_CHECKS


@pytest.fixture
def new_server(new_server):
    def make(folder=None, ray_config=None, **options):
        return new_server(folder, ray_config=NO_HEALTH_CHECKS | (ray_config or {}), **options)

    return make

import pytest

from benchmarks.harness.redis_server import RedisServer
from tests.storage.state import NO_HEALTH_CHECKS


@pytest.fixture
def new_server(new_server):
    def make(folder=None, ray_config=None, **options):
        return new_server(folder, ray_config=NO_HEALTH_CHECKS | (ray_config or {}), **options)

    return make


@pytest.fixture
def new_redis(tmp_path):
    """Makes Redis servers that are started."""
    servers = []

    def make(*config, **options):
        servers.append(RedisServer(tmp_path / f"redis-{len(servers)}", *config, **options))
        return servers[-1].start()

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def redis(new_redis):
    return new_redis()

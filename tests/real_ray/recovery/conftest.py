import pytest

from benchmarks.harness.redis_server import RedisServer


@pytest.fixture
def redis(sandbox):
    """A Redis that the sandbox's Ray is told to use."""
    with RedisServer(sandbox.home / "redis") as server:
        sandbox.environment["RAY_REDIS_ADDRESS"] = server.address
        yield server


@pytest.fixture
def store(request, sandbox):
    """Parametrize it indirectly, with "default", "durable" or "redis"."""
    if request.param == "durable":
        sandbox.environment["RAY_gcs_storage"] = "rocksdb"
        sandbox.environment["RAY_gcs_storage_path"] = str(sandbox.home / "volume")
    elif request.param == "redis":
        request.getfixturevalue("redis")
    return request.param

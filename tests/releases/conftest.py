from tests.storage.conftest import new_redis, new_server, redis

__all__ = ["new_redis", "new_server", "redis"]

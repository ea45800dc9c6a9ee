from contextlib import closing

import pytest

_ONE_AT_A_TIME = ("tests/real_ray/", "tests/benchmarks/")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`make test` has two workers. Clusters and benchmarks go to one, so they never overlap.
    Every other file goes to whichever is free."""
    for item in items:
        group = "clusters" if item.nodeid.startswith(_ONE_AT_A_TIME) else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def new_server(tmp_path):
    """Makes servers that are not started yet. Whatever they do, they must log no traceback."""
    from tests.wire.server import Server

    servers = []

    def make(folder=None, **options):
        servers.append(Server(folder or tmp_path / f"server-{len(servers)}", **options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()
    for server in servers:
        if server.process and not server.may_log_tracebacks:
            assert "Traceback" not in server.log + server.errors, server.log + server.errors


@pytest.fixture
def raylet():
    """Stands in for raylets that take every bundle."""
    from ray.core.generated.node_manager_pb2 import PrepareBundleResourcesReply

    from tests.wire.members import Peer

    with closing(Peer()) as peer:
        peer.answers["PrepareBundleResources"] = PrepareBundleResourcesReply(success=True)
        yield peer


@pytest.fixture
def server(new_server):
    return new_server().start()


@pytest.fixture
def client(server):
    return server.connect()


@pytest.fixture
def new_redis(tmp_path):
    """Makes Redis servers that are started."""
    from benchmarks.harness.redis_server import RedisServer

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


@pytest.fixture
def heads(new_server, redis):
    from tests.wire.heads import Heads

    return Heads(new_server, redis)

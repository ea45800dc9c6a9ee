import pytest

from tests.wire.members import Members, Peer


@pytest.fixture
def peer():
    peer = Peer()
    yield peer
    peer.close()


@pytest.fixture
def server(request, peer, new_server):
    """A test sets the server's options with `@with_server(...)`."""
    return new_server(**getattr(request, "param", {})).start()


@pytest.fixture
def members(client, peer):
    return Members(client, peer)

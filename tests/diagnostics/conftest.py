import threading

import pytest

from tests.diagnostics.operating import Operator
from tests.wire.members import Members, Peer


@pytest.fixture
def peer():
    peer = Peer()
    peer.answers["WaitForActorRefDeleted"] = peer.silence = _Silence()
    yield peer
    peer.silence.end()
    peer.close()


@pytest.fixture
def server(request, peer, new_server):
    """A test sets the server's options with `@with_server(...)`."""
    return new_server(**getattr(request, "param", {})).start()


@pytest.fixture
def client(server):
    return server.connect()


@pytest.fixture
def members(client, peer):
    return Members(client, peer)


@pytest.fixture
def gcs(server):
    return Operator(server)


class _Silence:
    """An answer that does not come before the test ends."""

    def __init__(self):
        self._ended = threading.Event()
        self.end = self._ended.set

    def SerializeToString(self):  # noqa: N802
        self._ended.wait()
        return b""

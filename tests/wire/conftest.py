import pytest


@pytest.fixture
def server(new_server):
    return new_server().start()


@pytest.fixture
def client(server):
    return server.connect()

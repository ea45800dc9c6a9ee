"""What programs written against a release rely on."""

import grpc
import pytest

from gcs.admin_client import AdminClient, call_admin, fetch_status
from gcs.errors import StartupError


def test_the_admin_client_answers_and_raises_what_it_promises(server, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", server.token)
    assert fetch_status(server.address)["pid"] == server.process.pid
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        call_admin(server.address, "Why", {"subject": "nobody"})

    monkeypatch.setenv("RAY_USE_TLS", "1")
    with pytest.raises(StartupError, match="RAY_TLS_SERVER_KEY"):
        AdminClient(server.address)

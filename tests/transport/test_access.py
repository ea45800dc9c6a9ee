"""Tokens, certificates and cluster ids, on every method."""

import os
import subprocess

import grpc
import pytest

from tests.wire.server import AS_UNDER_RAY, CHANNEL_OPTIONS, RAY_METHODS, path_of

HEALTH = "/grpc.health.v1.Health/Check"
SYNCER = "/ray.rpc.syncer.RaySyncer/StartSync"


def guarded_paths(client):
    """Ray's methods, and whatever else the server counts calls for: those are the admin's."""
    known = {path.rpartition("/")[2] for path in (*RAY_METHODS, SYNCER, HEALTH)}
    own = [f"/lean_gcs.Admin/{name}" for name in client.status()["calls"] if name not in known]
    assert "/lean_gcs.Admin/GetStatus" in own
    return [*RAY_METHODS, SYNCER, *own]


def outcome(client, path, metadata=None):
    try:
        client.raw(path, metadata=metadata, timeout_s=5)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""


def test_every_method_of_rays_server_is_served(client):
    assert len(RAY_METHODS) > 50
    assert outcome(client, "/ray.rpc.NodeInfoGcsService/Invented")[0] == "UNIMPLEMENTED"
    paths = [*RAY_METHODS, SYNCER, HEALTH]
    assert [path for path in paths if outcome(client, path)[0] == "UNIMPLEMENTED"] == []


def test_a_wrong_or_missing_token_is_refused_on_every_method(server, client):
    wrong = [[], [("authorization", "Bearer wrong")], [("authorization", server.token)]]
    wrong.append([("authorization", f"Bearer {server.token}x")])

    for path in guarded_paths(client):
        for metadata in wrong:
            code, details = outcome(client, path, metadata)
            assert (code, details[:16]) == ("UNAUTHENTICATED", "InvalidAuthToken"), path
    assert outcome(client, HEALTH, [])[0] == "OK"
    assert server.token not in server.log + server.errors + str(client.status())


def test_a_wrong_cluster_id_is_refused_on_every_method(client):
    right = client.call("GetClusterId").cluster_id.hex()

    for path in guarded_paths(client):
        code, details = outcome(client, path, [*client.metadata, ("ray_cluster_id", "ab" * 28)])
        assert (code, details[:14]) == ("UNAUTHENTICATED", "WrongClusterID"), path
    for path, cluster_id in (("GetAllNodeInfo", right), ("GetClusterId", "ff" * 28)):
        metadata = [*client.metadata, ("ray_cluster_id", cluster_id)]
        assert outcome(client, path_of(path), metadata)[0] == "OK"


def test_with_authentication_off_a_token_is_a_mismatch(new_server):
    client = new_server(environment={"RAY_AUTH_MODE": "disabled"}).start().connect()

    assert outcome(client, path_of("GetClusterId"), [])[0] == "OK"
    code, details = outcome(client, path_of("GetClusterId"))
    assert code == "UNAUTHENTICATED"
    assert "RAY_AUTH_MODE=disabled" in details


@pytest.mark.parametrize("variable", ["RAY_AUTH_TOKEN_PATH", "HOME"])
def test_the_token_is_read_from_rays_files(new_server, tmp_path, variable):
    server = new_server()
    path = tmp_path / ".ray/auth_token"
    path.parent.mkdir()
    path.write_text(f" {server.environment.pop('RAY_AUTH_TOKEN')}\r\nsecond line")
    server.environment[variable] = str(tmp_path if variable == "HOME" else path)

    assert outcome(server.start().connect(), path_of("GetClusterId"))[0] == "OK"


def self_signed(stem):
    cert, key = stem.with_suffix(".crt"), stem.with_suffix(".key")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*command, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert.read_bytes(), key.read_bytes()


def start_with_tls(new_server, stem):
    """Also returns a function that connects with a key pair, or with none."""
    files = {"SERVER_CERT": ".crt", "SERVER_KEY": ".key", "CA_CERT": ".crt"}
    environment = {f"RAY_TLS_{name}": str(stem.with_suffix(end)) for name, end in files.items()}
    server = new_server(environment=environment | {"RAY_USE_TLS": "1", **AS_UNDER_RAY}).start()

    def connect(*key_pair):
        client = server.connect()
        credentials = grpc.ssl_channel_credentials(stem.with_suffix(".crt").read_bytes(), *key_pair)
        options = [*CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", "localhost")]
        client.channel = grpc.secure_channel(server.address, credentials, options)
        return client

    return server, connect


@pytest.mark.parametrize(("tls", "documented_kib"), [(False, 21), (True, 67)])
def test_a_connection_costs_what_the_docs_and_the_accounts_say(
    new_server, tmp_path, tls, documented_kib
):
    cert, key = self_signed(tmp_path / "a")
    if tls:
        server, connect = start_with_tls(new_server, tmp_path / "a")
    else:
        server = new_server(environment=AS_UNDER_RAY).start()

    def grow(count):
        for _ in range(count):
            (client := connect(key, cert) if tls else server.connect()).call("GetClusterId")
        return client.status()["accounts"]["incoming_connections"], server.rss

    (_, before), (account, after) = grow(100), grow(500)

    print(f"A connection took {(after - before) / 500 / 1024:.1f} KiB.")
    assert (after - before) / 500 / 1024 < 1.1 * documented_kib
    assert account["bytes"] == account["entries"] * documented_kib << 10


def test_under_tls_only_a_trusted_certificate_gets_in(new_server, tmp_path):
    (cert, key), (other_cert, other_key) = (self_signed(tmp_path / name) for name in "ab")
    server, connect = start_with_tls(new_server, tmp_path / "a")

    trusted, value = connect(key, cert), os.urandom(3 << 20)
    trusted.call("InternalKVPut", key=b"k", value=value)
    assert trusted.call("InternalKVGet", key=b"k").value == value
    paths = [*guarded_paths(trusted), HEALTH]
    for stranger in (connect(other_key, other_cert), connect(), server.connect()):
        assert {outcome(stranger, path)[0] for path in paths} == {"UNAVAILABLE"}
    assert server.errors == ""

"""Finding a server, reaching it, and what is said when that fails."""

import datetime
import ipaddress
import socket
from types import SimpleNamespace

import click
import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gcs.cli.discovery import find_address
from gcs.protos.own_pb2 import Document
from tests.diagnostics.operating import Operator

RAYLET = "/ray/core/raylet --gcs-address={}"
LONE_SERVER = "python -P -m gcs.server --gcs_server_port=7000 --node-ip-address=127.0.0.1"


@pytest.fixture
def find(tmp_path):
    def find(*processes, latest=None, given=None, **environment):
        for pid, command in enumerate(("", "bash -c raylet --gcs-address=no:1", *processes)):
            (tmp_path / str(pid)).mkdir()
            (tmp_path / str(pid) / "cmdline").write_text(command.replace(" ", "\0"))
        if latest:
            (tmp_path / "ray").mkdir()
            (tmp_path / "ray/ray_current_cluster").write_text(f"{latest}\n")
        return find_address(given, {"RAY_TMPDIR": str(tmp_path), **environment}, tmp_path)

    return find


@pytest.mark.parametrize(
    ("processes", "options", "expected"),
    [
        ([RAYLET.format("a:1")], {"given": "[::1]:2", "RAY_ADDRESS": "c:3"}, "[::1]:2"),
        ([RAYLET.format("a:1")], {"RAY_ADDRESS": "c:3"}, "c:3"),
        ([RAYLET.format("a:1")] * 2, {"given": "auto", "RAY_ADDRESS": ""}, "a:1"),
        ([RAYLET.format("a:1"), RAYLET.format("b:2")], {"latest": "b:2"}, "b:2"),
        ([RAYLET.format("a:1")], {"latest": "crashed:2"}, "a:1"),
        ([], {"latest": "b:2"}, "b:2"),
        ([RAYLET.format("a:1"), LONE_SERVER], {}, "a:1"),
        ([LONE_SERVER], {}, "127.0.0.1:7000"),
    ],
)
def test_the_address_is_found(find, processes, options, expected):
    assert find(*processes, **options) == expected


@pytest.mark.parametrize(
    ("processes", "options", "words"),
    [
        ([], {}, "No Ray cluster is running"),
        (
            [RAYLET.format("a:1"), RAYLET.format("b:2")],
            {},
            "Several clusters are running: a:1, b:2",
        ),
        ([], {"RAY_ADDRESS": "ray://head:10001"}, "in RAY_ADDRESS: expected the GCS's HOST:PORT"),
        ([], {"given": "head"}, "Bad address 'head' in --address"),
        ([], {"given": "head:70000"}, "Bad address"),
    ],
)
def test_an_address_is_never_guessed(find, processes, options, words):
    with pytest.raises(click.ClickException, match=words):
        find(*processes, **options)


def test_every_command_needs_the_token(server, tmp_path):
    stranger = Operator(server, RAY_AUTH_TOKEN="wrong")
    profiles = [["profile", kind, "-o", tmp_path / "out"] for kind in ("cpu", "memory")]
    for words in (["status"], ["memory"], ["why", "x"], ["profile", "tasks"], *profiles):
        assert "refused the token" in stranger.error(*words)
    assert "wants a token" in Operator(server, RAY_AUTH_TOKEN=None).error("status")
    assert not (tmp_path / "out").exists()


def test_a_cluster_without_authentication_needs_no_token(new_server):
    server = new_server(environment={"RAY_AUTH_MODE": "disabled"}).start()

    assert Operator(server, RAY_AUTH_TOKEN=None).json("status")["pid"] == server.process.pid
    assert "RAY_AUTH_MODE=disabled" in Operator(server).error("status")


def test_a_closed_port_and_another_server_are_told_apart(tmp_path, peer):
    def error_from(port):
        target = SimpleNamespace(address=f"127.0.0.1:{port}", folder=tmp_path, token="t")
        return Operator(target).error("status")

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Cannot reach a server at 127.0.0.1:" in error_from(unused.getsockname()[1])
    peer.answers["GetStatus"] = grpc.StatusCode.UNIMPLEMENTED
    assert "is not lean-gcs" in error_from(peer.port)


def test_the_commands_use_rays_tls(new_server, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "cert").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    files = {"SERVER_CERT": "cert", "SERVER_KEY": "key", "CA_CERT": "cert"}
    tls = {f"RAY_TLS_{name}": str(tmp_path / file) for name, file in files.items()}
    server = new_server(environment={"RAY_USE_TLS": "1", **tls}).start()

    assert Operator(server, RAY_USE_TLS="1", **tls).json("status")["pid"] == server.process.pid
    assert "RAY_USE_TLS" in Operator(server).error("status")
    assert "RAY_TLS_SERVER_KEY is not set" in Operator(server, RAY_USE_TLS="1").error("status")


def test_bad_arguments_are_refused_by_name(client):
    for method, text, words in [
        ("GetStatus", "{", "not JSON"),
        ("GetStatus", "[" * 100_000, "not JSON"),
        ("GetStatus", " " * 2_000_000, "too long"),
        ("GetStatus", "[]", "must be a JSON object"),
        ("GetStatus", '{"buckets": 1}', "buckets must be true or false"),
        ("GetMemory", '{"top": true}', "top must be a whole number"),
        ("GetMemory", '{"top": 0}', "top must be from 1 to 1000"),
        ("GetMemory", '{"window_seconds": NaN}', "window_seconds must be a number"),
        ("GetWaits", '{"top": 1' + "0" * 400 + "}", "top must be a whole number"),
        ("Why", "{}", "subject is missing"),
        ("ProfileMemory", '{"seconds": 301}', "seconds must be from 0 to 300"),
        ("ProfileMemory", '{"seconds": 1, "output": "x"}', "Unknown argument 'output'"),
        ("ProfileCpu", '{"seconds": 1, "rate": 100000}', "rate must be from 1 to 500"),
        ("ProfileCpu", '{"seconds": 1, "format": "raw"}', "flamegraph or speedscope"),
    ]:
        with pytest.raises(grpc.RpcError) as refusal:
            client.raw(f"/lean_gcs.Admin/{method}", Document(json=text).SerializeToString())
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert words in refusal.value.details()

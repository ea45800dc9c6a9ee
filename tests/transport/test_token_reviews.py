"""Tokens that Kubernetes vouches for, against a stand-in for its API server."""

import asyncio
import threading
import time

import grpc
import pytest

from benchmarks.harness.bench import until
from gcs.transport.kubernetes import NoVerdictError
from gcs.transport.token_reviews import TokenReviews
from tests.real_ray.harness import wait_until
from tests.wire.api_server import FakeApiServer, variables
from tests.wire.heads import ELECTION
from tests.wire.members import Members
from tests.wire.server import Client

OK, REFUSED, RETRY = (grpc.StatusCode[n] for n in ("OK", "UNAUTHENTICATED", "UNAVAILABLE"))
SHORT_VERDICTS = """
from gcs.transport import token_reviews as reviews
reviews._RENEW_SECONDS, reviews._EXPIRY_SECONDS, reviews._RETRY_SECONDS = 0.1, 0.5, 0.1
"""


@pytest.fixture
def api(tmp_path):
    with FakeApiServer(tmp_path / "account") as api:
        api.allowed = {"secret-ann", "secret-bob"}
        yield api
        api.may_answer.set()
        api.shutdown()


@pytest.fixture
def start(new_server, api):
    servers = []

    def start(source="", environment=None, **options):
        server = new_server(environment=variables(api.server_port) | (environment or {}), **options)
        paths = f"from gcs.transport import security\nsecurity.SERVICE_ACCOUNT = '{api.folder}'\n"
        servers.append(server.inject(paths + source).start())
        return server

    yield start
    assert not [each for each in servers if "secret-" in each.log + each.errors]


def call(client, token):
    client.metadata = [("authorization", f"Bearer {token}")]
    return client.start("InternalKVExists", key=b"a")


def test_only_a_user_with_the_permission_gets_in_and_is_reviewed_once(start, api):
    server = start()
    client, tokens = server.connect(), ["secret-ann", "secret-eve", "forged", server.token]
    api.may_answer.clear()
    first = [call(client, token) for token in tokens * 10]
    wait_until(lambda: len(api.reviewed) == 3, "each is under review")
    api.may_answer.set()

    assert [each.code() for each in first] == [OK, REFUSED, REFUSED, OK] * 10
    assert [call(client, token).code() for token in tokens] == [OK, REFUSED, REFUSED, OK]
    assert sorted(api.reviewed) == sorted(tokens[:3])
    assert Client(server.address, "secret-bob").status()["unauthenticated_calls"] == 22
    with pytest.raises(grpc.RpcError, match="InvalidAuthToken"):
        Client(server.address, "secret-eve").status()


def test_an_outage_lets_nobody_new_in_and_keeps_those_who_were(start, api):
    client = start(SHORT_VERDICTS).connect()
    assert call(client, "secret-ann").code() == OK
    api.status = 500
    time.sleep(0.6)

    assert [call(client, each).code() for each in ("secret-ann", "secret-bob")] == [OK, RETRY]

    api.status = 201
    api.allowed.remove("secret-ann")
    assert call(client, "secret-bob").code() == OK
    wait_until(lambda: call(client, "secret-ann").code() == REFUSED, "the permission has gone", 10)


def test_a_flood_of_bad_tokens_reaches_neither_the_api_server_nor_a_known_client(start, api):
    server = start(SHORT_VERDICTS)
    known, flooder = server.connect(), server.connect()
    assert call(known, "secret-ann").code() == OK
    started = time.monotonic()

    flood, answers = [], []
    for number in range(1000):
        flood.append(call(flooder, f"forged-{number}"))
        if not number % 50:
            answers.append(call(known, "secret-ann").code())

    assert set(answers) == {OK}
    assert {each.code() for each in flood} == {REFUSED, RETRY}
    forged = [each for each in api.reviewed if each.startswith("forged")]
    assert len(forged) <= 50 * (time.monotonic() - started) + 1
    assert len(forged) < 500


def test_our_own_token_is_read_again_as_it_rotates(start, raylet, tmp_path):
    (path := tmp_path / "projected").write_text("secret-first")
    server = start(
        "security._REREAD_SECONDS = 0.1",
        {"RAY_AUTH_TOKEN": "", "RAY_AUTH_TOKEN_PATH": str(path)},
        ray_config={"health_check_initial_delay_ms": 0, "health_check_period_ms": 50},
    )
    Members(Client(server.address, "secret-ann"), raylet).node()
    wait_until(lambda: raylet.authorization == "Bearer secret-first", "the node is probed")

    path.write_text("secret-second\n")

    wait_until(lambda: raylet.authorization == "Bearer secret-second", "it has the new one", 10)
    assert call(server.connect(), "secret-first").code() == REFUSED


def test_a_standby_reviews_tokens_too(start, redis):
    options = {"flags": redis.flags, "environment": ELECTION}
    start(**options)
    standby = start(**options)

    assert Client(standby.address, "secret-ann").status()["leadership"]["role"] == "standby"
    with pytest.raises(grpc.RpcError, match="InvalidAuthToken"):
        Client(standby.address, "secret-eve").status()


def test_many_known_tokens_outlast_an_api_server_that_hangs():
    now, hangs, release = [0.0], threading.Event(), threading.Semaphore(0)

    def ask_kubernetes(token):
        if hangs.is_set():
            release.acquire(timeout=5)
            raise NoVerdictError("it did not answer in time")
        return True

    async def run():
        reviews, tokens, answers = TokenReviews(ask_kubernetes, lambda: now[0]), "abcdefghij", []
        for token in tokens:
            reviews.ask(token, b"host:1", answers.append)
        await until(lambda: len(answers) == len(tokens), "all are known")
        hangs.set()
        now[0] = 1000
        assert not any([reviews.allows(token) for token in tokens])  # noqa: C419
        reviews.ask("j", b"host:1", answers.append)

        release.release()  # One review times out.

        await until(lambda: len(answers) > len(tokens), "the waiting call is let in")
        assert (answers[-1], all(map(reviews.allows, tokens))) == (None, True)
        now[0] = 4000
        assert not any(map(reviews.allows, tokens))
        release.release(100)

    asyncio.run(run())

"""Requests within MAX_MESSAGE_SIZE that would take many times their size to serve."""

import os

import pytest

from gcs.base import wire
from tests.real_ray.harness.waiting import wait_until
from tests.wire.ballast import JOB_ID, Ballast, actor_spec
from tests.wire.server import path_of

BUDGET = 128 << 20
LARGEST = BUDGET // 16
LARGE = LARGEST - 1000


def field(number, payload):
    return wire.varint(number << 3 | 2) + wire.varint(len(payload)) + payload


@pytest.fixture
def server(new_server):
    server = new_server(settings={"MEMORY_BUDGET": BUDGET}).start()
    yield server
    assert server.peak_rss < BUDGET + LARGEST


def test_one_that_could_never_fit_is_told_what_it_would_take(client):
    error = client.start("InternalKVMultiGet", keys=[b"k"] * 2_000_000).exception()

    assert error.code().name == "RESOURCE_EXHAUSTED"
    assert "5.7 MiB would take" in error.details()
    assert "MEMORY_BUDGET of 128 MiB" in error.details()


def test_one_that_does_not_fit_now_is_served_once_there_is_room(client):
    ballast = Ballast(client)
    ballast.fill()

    def ask():
        return client.start("InternalKVExists", key=bytes(LARGE)).exception()

    error = ask()
    assert (error.code().name, "holder is actors" in error.details()) == ("UNAVAILABLE", True)
    ballast.drop()
    wait_until(lambda: ask() is None, "the request is served")


@pytest.mark.parametrize("part", ["value", "key"])
def test_a_large_put_at_a_full_server_is_refused_rather_than_delayed(client, part):
    Ballast(client).fill()

    status = client.call("InternalKVPut", **{"key": b"k", part: bytes(LARGE // 2)}).status

    assert "refuses new work" in status.message


def test_an_actor_too_large_for_the_room_is_born_dead_while_a_small_one_is_taken(client):
    def state_of(runtime_env):
        spec = actor_spec(os.urandom(28), runtime_env_info={"serialized_runtime_env": runtime_env})
        client.call("RegisterActor", task_spec=spec)
        actor_id = spec["actor_creation_task_spec"]["actor_id"]
        row = client.call("GetActorInfo", actor_id=actor_id).actor_table_data
        return row.ActorState.Name(row.state)

    for _ in range(100):
        spec = actor_spec(os.urandom(28), name=os.urandom(100_000).hex())
        assert not client.call("RegisterActor", task_spec=spec).status.code

    assert state_of("x" * LARGE) == "DEAD"
    assert state_of("{}") == "DEPENDENCIES_UNREADY"


def test_a_large_report_of_task_events_is_taken_in_parts(client):
    events = [
        {"task_id": os.urandom(20) + JOB_ID, "job_id": JOB_ID, "task_info": {"name": "n" * 200}}
        for _ in range(30_000)
    ]
    lost = [{"task_id": events[-1]["task_id"]}]

    client.call("AddTaskEventData", data={"events_by_task": events, "dropped_task_attempts": lost})

    status = client.status()
    assert status["drops"]["large_reports"] == 0
    kept = status["accounts"]["task_events"]["entries"]
    assert kept + status["drops"]["task_attempts"] == len(events)
    assert 0 < kept < len(events)


def test_a_report_with_one_enormous_event_is_dropped_and_counted(client):
    profile_events = field(5, field(4, b"") * (LARGE // 2))
    request = field(1, field(1, profile_events))

    assert client.raw(path_of("AddTaskEventData"), request) == b""
    assert client.status()["drops"]["large_reports"] == 1


def test_a_large_report_that_is_cut_short_is_malformed(client):
    request = field(1, field(1, bytes(1 << 20))[:-1])

    with pytest.raises(Exception, match="malformed"):
        client.raw(path_of("AddTaskEventData"), request)

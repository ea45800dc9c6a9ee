"""Settings that change while the server runs, and settings as people mistype them."""

import socket

import pytest

from gcs.settings.live import LiveSettings
from gcs.settings.loading import load_settings, read_given
from gcs.settings.mistakes import find_mistakes
from tests.diagnostics.operating import Operator, free_port
from tests.real_ray.harness import wait_until
from tests.simulation.stage import Stage, states
from tests.storage import state
from tests.wire.ballast import Ballast


def by_name(gcs):
    return {each["name"]: each for each in gcs.json("settings")["settings"]}


def test_a_raised_budget_applies_at_once_outlasts_a_crash_and_can_be_unset(new_server):
    server = new_server(settings={"MEMORY_BUDGET": "128MiB", "LOG_BUFFER": "1MiB"}).start()
    gcs = Operator(server)
    Ballast(server.connect()).fill()

    shown = gcs.text("settings", "set", "memory-budget", "1", "GiB")

    assert "MEMORY_BUDGET is 1 GiB." in shown
    assert "TASK_EVENT_BUFFER is 192 MiB." in shown
    assert "MAX_MESSAGE_SIZE needs a restart (`gcs restart`) to go from 8 MiB to 64 MiB." in shown
    assert "LOG_BUFFER" not in shown
    assert not gcs.json("status")["memory"]["is_refusing"]
    server.kill()
    server.start()
    assert "'1 GiB' by `gcs settings set`, which beats GCS_SERVER_MEMORY_BUDGET" in server.log
    found = by_name(gcs)
    assert (found["MAX_MESSAGE_SIZE"]["value"], found["MEMORY_BUDGET"]["source"]) == (
        64 << 20,
        "gcs settings set",
    )
    gcs.text("settings", "unset", "MEMORY_BUDGET")
    assert gcs.json("status")["memory"]["budget_bytes"] == 128 << 20


def test_history_and_concurrency_apply_at_once(server, client):
    gcs = Operator(server)
    client.call("UnregisterNode", node_id=state.add_node(client))

    gcs.text("settings", "set", "HISTORY_SIZE=0")
    gcs.text("settings", "set", "GCS_SERVER_ACTOR_CONCURRENCY", "7")

    status = client.status()
    assert status["store"]["history"]["nodes"]["entries"] == 0
    assert status["queues"]["actors"]["concurrency"] == 7


def test_preemption_applies_to_a_group_that_is_already_waiting():
    stage = Stage()
    stage.node(CPU=1)
    low, high = stage.group(1), stage.group(1, by=stage.job(priority=1))

    stage.settings.preemption = True
    stage.cluster.apply_settings()
    stage.run(5)

    assert states(low, high) == ["RESCHEDULING", "CREATED"]


def test_a_bad_change_is_refused_and_changes_nothing(server):
    gcs = Operator(server)
    before = by_name(gcs)
    for words, fragment in (
        ("set MEMORY_BUGDET 1GiB", "Did you mean MEMORY_BUDGET?"),
        ("set MEMORY_BUDGET 1MiB", "the minimum, 128MiB"),
        ("set MEMORY_BUDGET 2000TiB", "that this machine or container has"),
        ("set MAX_EVICTIONS -1", "a whole number"),
        ("set STORAGE_PATH /tmp", "needs a restart of the head"),
        ("unset PREEMPTION", "has not been changed"),
    ):
        assert fragment in gcs.error("settings", *words.split())
    assert by_name(gcs) == before


def test_a_metrics_port_is_tried_first_and_one_that_is_taken_later_stops_no_start(server, raylet):
    gcs = Operator(server)
    assert "Cannot serve metrics" in gcs.error("settings", "set", "METRICS_PORT", raylet.port)
    port = free_port()
    assert "needs a restart" in gcs.text("settings", "set", "METRICS_PORT", port)
    server.kill()

    with socket.create_server(("127.0.0.1", port)):
        server.start()

    assert "Cannot serve metrics" in server.log
    gcs.text("settings", "unset", "METRICS_PORT")


def test_a_fall_back_leaves_out_the_changes_that_need_a_restart(tmp_path):
    first = LiveSettings({}, tmp_path)
    first.change("HISTORY_AGE", "1h"), first.change("MAX_CONCURRENT_CALLS", "8")

    settings = LiveSettings({}, tmp_path, is_falling_back=True).in_force

    assert (settings.history_age, settings.max_concurrent_calls) == (3600, 64)


def test_a_stored_budget_that_this_machine_lacks_is_ignored(tmp_path):
    (tmp_path / ".settings.json").write_text('{"memory_budget": "2000TiB", "preemption": "on"}')
    assert LiveSettings({}, tmp_path).in_force == load_settings({"GCS_SERVER_PREEMPTION": "on"})


@pytest.mark.parametrize(
    ("variable", "text", "fragment"),
    [
        ("GCS_MEMORY_BUDGET", "1GiB", "Did you mean GCS_SERVER_MEMORY_BUDGET?"),
        ("RAY_GCS_SERVER_MEMORY_BUDGET", "1GiB", "Did you mean GCS_SERVER_MEMORY_BUDGET?"),
        ("gcs_server_memory_budget", "1GiB", "Did you mean GCS_SERVER_MEMORY_BUDGET?"),
        ("MEMORY_BUDGET", "1GiB", "Did you mean GCS_SERVER_MEMORY_BUDGET?"),
        ("LEAN_GCS_PREEMPTION", "on", "Did you mean GCS_SERVER_PREEMPTION?"),
        ("RAY_GCS_STORAGE_PATH", "/data", "Did you mean RAY_gcs_storage_path?"),
        ("GCS_SERVER_MEMORY_BUDGET", "2000TiB", "that this machine or container has"),
        ("GCS_SERVER_STORAGE_PATH", '"/data"', "literal quotes, and is read as '/data'"),
    ],
)
def test_a_likely_mistake_gets_a_line(variable, text, fragment):
    environment = {variable: text, "GCS_BUCKET": "b", "RAY_gcs_storage_path": "/data"}
    (line,) = find_mistakes(environment, read_given(environment))
    assert fragment in line


def test_quotes_are_no_part_of_a_value():
    quoted = {"GCS_SERVER_STORAGE_PATH": '"/a b"', "GCS_SERVER_MEMORY_BUDGET": "'1GiB'"}
    clean = {"GCS_SERVER_STORAGE_PATH": "/a b", "GCS_SERVER_MEMORY_BUDGET": "1GiB"}
    assert load_settings(quoted) == load_settings(clean)


def test_the_log_and_the_listing_repeat_a_mistake(new_server):
    server = new_server(environment={"GCS_MEMORY_BUDGET": "1GiB"}).start()
    wait_until(lambda: "GCS_MEMORY_BUDGET is ignored" in server.log, "it is logged")
    assert "GCS_MEMORY_BUDGET is ignored" in Operator(server).text("settings")

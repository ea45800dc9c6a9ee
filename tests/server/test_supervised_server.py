"""The real server under the supervisor."""

import json
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from gcs.protos.own_pb2 import Document
from tests.real_ray.harness import wait_until
from tests.storage import state

HANGS_ON_A_PUT = """
import threading
from gcs.cluster.kv.key_values import KeyValues

def put_for_ever(self, namespace, key, value, put=KeyValues.put, **options):
    if key == b"hang":
        threading.Event().wait()
    return put(self, namespace, key, value, **options)

KeyValues.put = put_for_ever
"""
STARTS_SLOWLY = """
import sys, time

if "-m" in sys.orig_argv:
    time.sleep(25)
"""


@pytest.mark.slow
def test_a_frozen_server_is_replaced_and_its_stacks_are_saved_if_it_can_run(new_server):
    hung, stopped = new_server().inject(HANGS_ON_A_PUT), new_server()
    for server in (hung, stopped):
        state.put(server.start_supervised().connect(), b"key")

    waiting = state.start_put(hung.connect(), b"hang")
    stopped.serving(life=1).suspend()

    for server in (hung, stopped):
        server.serving(life=2)
        assert "has been frozen for 20 s" in server.log
        assert state.get(server.connect(), b"key") == b"value"
    assert "in put_for_ever" in hung.log
    assert waiting.exception().code().name == "UNAVAILABLE"


def test_sigterm_ends_a_frozen_server(new_server):
    server = new_server().start_supervised()
    frozen = server.serving(life=1)
    frozen.suspend()

    server.process.terminate()

    assert server.process.wait(20) == 128 + signal.SIGKILL
    assert not frozen.is_running()


@pytest.mark.slow
@pytest.mark.parametrize(("whole_machine", "seconds"), [(False, 10), (True, 10), (True, 30)])
def test_a_pause_causes_no_restart(new_server, whole_machine, seconds):
    server = new_server().start_supervised()
    process = server.serving(life=1)
    paused = [process, psutil.Process(server.process.pid)][: 1 + whole_machine]

    for each in paused:
        each.suspend()
    time.sleep(seconds)
    for each in reversed(paused):
        each.resume()
    time.sleep(3)

    assert server.connect().status()["pid"] == process.pid


@pytest.mark.slow
def test_a_slow_start_and_a_long_profile_cause_no_restart(new_server):
    server = new_server().inject(STARTS_SLOWLY).start_supervised()
    client = server.connect()
    pid = client.status()["pid"]

    profile = Document(json='{"seconds": 25}').SerializeToString()
    client.raw("/lean_gcs.Admin/ProfileMemory", profile, timeout_s=90)

    assert client.status()["pid"] == pid
    assert "restarting" not in server.log


@pytest.mark.parametrize("text", ['memory_budget = "300 MiBB"', 'storage_path = "~/elsewhere"'])
def test_a_restart_survives_a_changed_settings_file_and_a_lost_token(new_server, tmp_path, text):
    (path := tmp_path / "gcs.toml").write_text('memory_budget = "300MiB"')
    server = new_server(settings={"CONFIG": path})
    (token := tmp_path / "token").write_text(server.environment.pop("RAY_AUTH_TOKEN"))
    server.environment["RAY_AUTH_TOKEN_PATH"] = str(token)
    state.put(server.start_supervised().connect(), b"key")
    path.write_text(text)
    token.unlink()

    server.serving(life=1).kill()
    server.serving(life=2)

    assert state.get(server.connect(), b"key") == b"value"
    if "MiBB" in text:
        assert server.connect().status()["memory"]["budget_bytes"] == 300 << 20
        assert "with the settings of its last good start" in server.log
        assert "Bad value '300 MiBB'" in server.errors


def test_a_restart_takes_a_good_change_of_the_settings(new_server, tmp_path):
    (path := tmp_path / "gcs.toml").write_text('memory_budget = "300MiB"')
    server = new_server(settings={"CONFIG": path}).start_supervised()
    path.write_text('memory_budget = "400MiB"')

    server.serving(life=1).kill()
    server.serving(life=2)

    assert server.connect().status()["memory"]["budget_bytes"] == 400 << 20


@pytest.fixture
def cgroup():
    """A new one below our own."""
    mounts = [each.mountpoint for each in psutil.disk_partitions(True) if each.fstype == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().partition("0::")[2].strip()
    try:
        (folder := Path(f"{mounts[0]}{own}/lean-gcs-test-{os.getpid()}")).mkdir()
    except (IndexError, OSError):
        pytest.skip("needs a cgroup v2 that it may write to")
    yield folder
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text(), "it is empty")
    folder.rmdir()


def test_the_server_follows_its_supervisor_into_rays_protected_cgroup(cgroup, new_server):
    server = new_server().start_supervised()
    members = cgroup / "cgroup.procs"

    members.write_text(str(server.process.pid))

    first = server.serving(life=1)
    wait_until(lambda: str(first.pid) in members.read_text().split(), "it has followed")
    first.kill()
    assert str(server.serving(life=2).pid) in members.read_text().split()


def test_with_rays_json_logs_every_line_of_both_is_json(new_server):
    server = new_server(environment={"RAY_BACKEND_LOG_JSON": "1"}).start_supervised()
    server.serving(life=1).kill()
    server.serving(life=2)

    lines = [json.loads(line) for line in server.log.splitlines()]

    assert [(line["levelname"], line["filename"]) for line in lines] == [
        ("I", "server.py"),
        ("W", "supervisor.py"),
        ("I", "server.py"),
    ]
    for line in lines:
        assert list(line) == ["asctime", "levelname", "message", "component", "filename", "lineno"]

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from tests.diagnostics.operating import Operator, repeating, with_python_first
from tests.real_ray.harness import is_running, wait_until
from tests.wire.members import with_server
from tests.wire.server import JEMALLOC

PASSWORD = "password-that-must-not-show"
# It cannot be dumped, and what it starts lacks CAP_SYS_PTRACE even as root.
FORBID_PTRACE = """import ctypes
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)
ctypes.CDLL(None).prctl(24, 19, 0, 0, 0)"""
BALLAST_ON_SIGNAL = """import signal
ballast = []
signal.signal(signal.SIGUSR1, lambda *_: ballast.append(b"x" * ({} << 20)))"""


def nameless_files(pid):
    links = (os.path.realpath(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())
    return {link for link in links if link.endswith("(deleted)")}


def put(client):
    client.call("InternalKVPut", key=b"k", value=bytes(300_000), overwrite=True)


@with_server(environment={"LD_PRELOAD": JEMALLOC}, flags=[f"--redis_password={PASSWORD}"])
def test_leaks_are_what_stayed_with_native_frames_under_jemalloc(gcs, client, members, tmp_path):
    assert client.status()["memory"]["allocator"] == "jemalloc"
    page = tmp_path / "leaks.html"

    def work():
        members.worker()
        put(client)

    with repeating(work):
        found = gcs.json("profile", "memory", "--seconds", 2, "--leaks", "-o", page)

    assert (found["pid"], found["leaks"]) == (client.status()["pid"], True)
    assert any(
        each["site"].startswith("gcs/cluster/workers/workers.py:") for each in found["sites"]
    )
    html = page.read_text()
    assert "_run_module_as_main" in html  # Stacks are whole.
    assert "uvloop/loop.c" in html
    assert '<script src="http' not in html
    assert PASSWORD not in html
    assert client.status()["profile"] is None


@pytest.mark.slow
def test_the_peak_shows_what_was_only_held_in_passing(gcs, client, tmp_path):
    def put_large():
        client.call("InternalKVPut", key=b"k", value=bytes(8 << 20), overwrite=True)

    with repeating(put_large):
        text = gcs.text("profile", "memory", "--seconds", 2, "-o", tmp_path / "peak.html")

    heading, _, _, first = text.strip().split("\n")[:4]
    assert "MiB was held at the peak" in heading
    assert float(first.split()[0]) >= 8
    assert first.split()[1] == "MiB"


@pytest.mark.slow
@with_server(settings={"PROFILE_FROM_START": "true"})
def test_tracking_from_start_waits_for_a_caller_who_stays(gcs, client, tmp_path):
    assert client.status()["profile"] == "memory, from start-up"
    with gcs.process("profile", "memory", "--seconds", 200, "-o", tmp_path / "never"):
        wait_until(lambda: client.status()["profile"] == "memory", "the profile runs")
    wait_until(lambda: client.status()["profile"] == "memory, from start-up", "its caller is gone")


@pytest.mark.slow
@with_server(settings={"PROFILE_FROM_START": "true"})
def test_tracking_from_start_shows_the_imports(gcs, client, tmp_path):
    found = gcs.json("profile", "memory", "--seconds", 0, "--leaks", "-o", tmp_path / "start.html")

    assert found["from_start"]
    assert found["sites"][0]["site"] == "(imports)"
    assert found["sites"][0]["bytes"] > 5 << 20
    assert client.status()["profile"] is None


def test_tracking_from_start_that_takes_too_long_to_draw_is_given_up(new_server, tmp_path):
    server = new_server(settings={"PROFILE_FROM_START": "true"})
    no_time = "import gcs.diagnostics.profiling.limits as limits\nlimits.RENDER_SECONDS = 0"
    gcs = Operator(with_python_first(server, no_time).start())
    words = ("profile", "memory", "-o", tmp_path / "never", "--seconds")

    assert "not drawn within 0 s" in gcs.error(*words, 0)

    started = time.monotonic()
    gcs.error(*words, 2)
    assert time.monotonic() - started >= 2  # It tracked anew.


def test_cpu_profiles_show_our_functions(gcs, client, tmp_path):
    with repeating(lambda: put(client)):
        text = gcs.text("profile", "cpu", "--seconds", 2, "--rate", 300, "-o", tmp_path / "cpu.svg")
        gcs.json("profile", "cpu", "--seconds", 1, "--rate", 300, "-o", tmp_path / "cpu.json")

    assert f"samples of process {client.status()['pid']}" in text
    assert "_drain (gcs/transport/grpc_server.py" in (tmp_path / "cpu.svg").read_text()
    frames = json.loads((tmp_path / "cpu.json").read_text())["shared"]["frames"]
    assert any(frame["name"].endswith("_drain") for frame in frames)


@pytest.mark.slow
def test_a_cpu_profile_can_have_native_frames(gcs, client, tmp_path):
    with repeating(lambda: put(client)):
        gcs.json("profile", "cpu", "--seconds", 3, "--native", "-o", tmp_path / "cpu.svg")

    assert "sqlite3" in (tmp_path / "cpu.svg").read_text()


def test_without_ptrace_it_says_what_to_grant(new_server, tmp_path):
    gcs = Operator(with_python_first(new_server(), FORBID_PTRACE).start())

    assert "SYS_PTRACE" in gcs.error("profile", "cpu", "--seconds", 1, "-o", tmp_path / "cpu.svg")
    assert not (tmp_path / "cpu.svg").exists()


@pytest.mark.parametrize("kind", ["cpu", "memory"])
def test_one_runs_at_a_time_and_ends_with_its_caller(gcs, server, client, tmp_path, kind):
    process = psutil.Process(server.process.pid)
    files_before = nameless_files(process.pid)
    words = ("profile", kind, "--seconds", 200, "-o", tmp_path / "never")
    for _ in range(2):
        with gcs.process(*words, stderr=subprocess.DEVNULL):
            wait_until(lambda: client.status()["profile"] == kind, "the profile runs")
            if kind == "cpu":
                wait_until(lambda: len(process.children(recursive=True)) == 2, "py-spy runs")
            helpers = process.children(recursive=True)
            for other in ("cpu", "memory"):
                refusal = gcs.error("profile", other, "-o", tmp_path / "never")
                assert f"A {kind} profile is running" in refusal
        wait_until(lambda: client.status()["profile"] is None, "the profile has stopped")
        wait_until(lambda h=helpers: not any(is_running(each.pid) for each in h), "helpers end")

    assert nameless_files(process.pid) == files_before
    assert not (tmp_path / "never").exists()


def test_no_helper_outlives_the_server(gcs, server, tmp_path):
    process = psutil.Process(server.process.pid)
    words = ("profile", "cpu", "--seconds", 200, "-o", tmp_path / "never")
    with gcs.process(*words, stderr=subprocess.PIPE, text=True) as caller:
        wait_until(lambda: len(process.children(recursive=True)) == 2, "py-spy runs")
        helpers = process.children(recursive=True)
        server.kill()
        assert caller.wait(30) == 1
        assert "Cannot reach" in caller.stderr.read()
    wait_until(lambda: not any(is_running(each.pid) for each in helpers), "the helpers end")


@pytest.mark.slow
def test_tracking_ends_before_the_budget_does(new_server, tmp_path):
    server = new_server(settings={"MEMORY_BUDGET": "128MiB"})
    gcs = Operator(with_python_first(server, BALLAST_ON_SIGNAL.format(90)).start())
    client, words = server.connect(), ("profile", "memory", "-o", tmp_path / "memory.html")
    with gcs.process(*words, "--seconds", 200, stdout=subprocess.PIPE, text=True) as caller:
        wait_until(lambda: client.status()["profile"], "the profile runs")
        server.process.send_signal(signal.SIGUSR1)
        text = " ".join(caller.stdout.read().split())

    assert float(text.partition(" MiB was held at the peak")[0]) >= 90
    assert "Tracking ended early: the server's memory is too near its budget." in text
    assert "too near its budget" in gcs.error(*words)

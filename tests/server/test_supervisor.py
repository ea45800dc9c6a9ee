import os
import re
import resource
import signal

import psutil
import pytest

from gcs.server import supervisor
from tests.cli.fake_server import PORT
from tests.cli.launched import Launched
from tests.real_ray.harness import is_running, wait_until

RAY_ERROR_LINE = r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} E \d+ \d+\] \(gcs_server\) \S+:\d+: .+"


def test_the_server_gets_rays_flags_and_environment_and_the_supervisor_stays_bare(
    tmp_path, monkeypatch
):
    preload = "libanl.so.1"  # Part of glibc, and not otherwise loaded.
    monkeypatch.setenv("LD_PRELOAD", preload)
    with Launched(tmp_path, flags=["--unknown=a b"]) as launched:
        life = launched.life(1)
        assert life["flags"] == launched.flags
        assert life["blocked"] == []
        assert life["environment"]["LD_PRELOAD"] == preload
        assert life["environment"]["LEAN_GCS_SUPERVISOR_PID"] == str(launched.process.pid)
        assert supervisor.SAVED_PRELOAD_VARIABLE not in life["environment"]

        process = psutil.Process(launched.process.pid)
        assert process.name() == "gcs_server"
        assert [child.pid for child in process.children()] == [life["pid"]]
        assert "LD_PRELOAD" not in process.environ()
        assert not any("libanl" in mapping.path for mapping in process.memory_maps())


def test_a_killed_server_comes_back_on_the_same_port_without_a_word_to_drivers(tmp_path):
    (tmp_path / "out").write_text("an earlier run\n")
    with Launched(tmp_path) as launched:
        for number in (1, 2):
            os.kill(launched.life(number)["pid"], signal.SIGKILL)
            assert launched.life(number + 1)["flags"] == [
                *launched.flags,
                f"--gcs_server_port={PORT}",
            ]
        assert launched.lines("out")[:2] == ["an earlier run", "the server's stdout"]
        assert f"killed by signal 9; restarting it on port {PORT}" in launched.lines("out")[2]
        assert launched.lines("err") == []


def test_a_restart_that_fails_is_tried_again(tmp_path):
    with Launched(tmp_path, plan="crash fail fail serve") as launched:
        assert launched.life(4)["flags"][-1] == f"--gcs_server_port={PORT}"
        launched.process.terminate()
        assert launched.exit_code() == 0


def test_a_crash_loop_ends_with_a_message(tmp_path):
    with Launched(tmp_path, plan="crash") as launched:
        assert launched.exit_code() == 3
        assert len(launched.lines("lives")) == 1 + len(supervisor.RESTART_DELAYS_S)
        assert re.fullmatch(RAY_ERROR_LINE, launched.lines("err")[-1])
        assert "crash loop" in launched.lines("err")[-1]


def test_a_server_that_recovers_earns_its_restarts_back(monkeypatch):
    clock = [0.0]
    lives = iter([supervisor.STABLE_AFTER_S] * 20 + [1.0] * 20)

    class Scripted(supervisor.Supervisor):
        def __init__(self):
            self._stop_requested = False

        def _run_server(self, port):
            clock[0] += next(lives)
            return -signal.SIGKILL, PORT

        def _stop_arrives_within(self, seconds):
            return False

    monkeypatch.setattr(supervisor.time, "monotonic", lambda: clock[0])
    assert Scripted().run() == 128 + signal.SIGKILL
    assert len(list(lives)) == 20 - len(supervisor.RESTART_DELAYS_S)


def test_a_failed_first_start_is_final_and_ends_rays_wait_for_the_port(tmp_path):
    with Launched(tmp_path, plan="fail") as launched:
        assert launched.exit_code() == 3
        assert launched.lines("err") == ["the server's stderr: fail"]
        assert launched.port_file.read_text() == "lean-gcs did not start. the server's stderr: fail"


def test_a_failed_start_leaves_another_servers_port_file_alone(tmp_path):
    (tmp_path / "gcs_server_port_ab12").write_text("6379")
    with Launched(tmp_path, plan="fail") as launched:
        assert launched.exit_code() == 3
        assert launched.port_file.read_text() == "6379"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("target", ["supervisor", "server"])
def test_a_stop_signal_to_either_process_ends_both(tmp_path, number, target):
    with Launched(tmp_path) as launched:
        server_pid = launched.life(1)["pid"]
        os.kill(server_pid if target == "server" else launched.process.pid, number)
        assert launched.exit_code() == 0
        assert launched.lines("signals") == [number.name]
        assert len(launched.lines("lives")) == 1
        assert not is_running(server_pid)


def test_a_server_that_dies_of_a_forwarded_signal_is_not_restarted(tmp_path):
    def forbid_core_dumps():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with Launched(tmp_path, before_exec=forbid_core_dumps) as launched:
        launched.life(1)
        launched.process.send_signal(signal.SIGQUIT)
        assert launched.exit_code() == 128 + signal.SIGQUIT
        assert len(launched.lines("lives")) == 1


def test_a_stop_signal_during_the_back_off_prevents_the_restart(tmp_path):
    with Launched(tmp_path, plan="crash") as launched:
        launched.life(7)
        wait_until(lambda: launched.lines("out")[-1].count("restarting"), "it is backing off")
        launched.process.terminate()
        assert launched.exit_code() == 0
        assert not any("crash loop" in line for line in launched.lines("err"))


def test_other_signals_are_forwarded_and_supervision_goes_on(tmp_path):
    with Launched(tmp_path) as launched:
        server_pid = launched.life(1)["pid"]
        for number in (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
            launched.process.send_signal(number)
            wait_until(lambda n=number: n.name in launched.lines("signals"), "it is forwarded")
        os.kill(server_pid, signal.SIGKILL)
        assert launched.life(2)["pid"] != server_pid


def test_a_paused_server_is_not_taken_for_dead(tmp_path):
    with Launched(tmp_path) as launched:
        server = psutil.Process(launched.life(1)["pid"])
        server.suspend()
        wait_until(lambda: server.status() == psutil.STATUS_STOPPED, "the server is paused")
        server.resume()
        launched.process.terminate()
        assert launched.exit_code() == 0
        assert len(launched.lines("lives")) == 1


def test_signals_that_the_launcher_blocked_or_ignored_stay_so(tmp_path):
    def as_ray_under_nohup():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with Launched(tmp_path, before_exec=as_ray_under_nohup) as launched:
        assert launched.life(1)["blocked"] == [signal.SIGINT]
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            launched.process.send_signal(number)
        assert launched.exit_code() == 0
        assert launched.lines("signals") == ["SIGTERM"]

import json
import os
import signal
import time

import pytest

from gcs.diagnostics.report_folder import ReportFolder
from tests.diagnostics.operating import export_function, with_python_first
from tests.real_ray.harness import wait_until
from tests.wire.members import Members

# Signal handlers run on the loop's thread.
MISBEHAVE_ON_SIGNAL = """import os, signal, time
ballast = []
def toggle_ballast(*_):
    ballast[:] = [] if ballast else [b"x" * (170 << 20)]
def wait_for_release(*_):
    while not os.path.exists(os.environ["HOME"] + "/release"):
        time.sleep(0.01)
signal.signal(signal.SIGUSR1, toggle_ballast)
signal.signal(signal.SIGUSR2, wait_for_release)"""


def start(new_server, **settings):
    return with_python_first(new_server(settings=settings), MISBEHAVE_ON_SIGNAL).start()


def reports(server, kind, having="summary"):
    paths = sorted(server.folder.glob(f"logs/gcs_report_*_{kind}.json"))
    return [each for path in paths if having in (each := json.loads(path.read_text()))]


def toggle_ballast(server, client, *, is_near):
    server.process.send_signal(signal.SIGUSR1)
    wait_until(lambda: client.status()["memory"]["is_near_budget"] == is_near, "memory has moved")


def test_nearing_the_budget_is_reported_once(new_server, peer):
    server = start(new_server, MEMORY_BUDGET="256MiB")
    client = server.connect()
    export_function(client, Members(client, peer).job(entrypoint="python app.py"), "f", 100_000)

    toggle_ballast(server, client, is_near=True)
    (report,) = wait_until(lambda: reports(server, "memory", "holdings"), "the report is whole")
    toggle_ballast(server, client, is_near=False)
    toggle_ballast(server, client, is_near=True)

    assert reports(server, "memory") == [report]
    assert "of 256 MiB" in report["summary"]
    assert report["status"]["memory"]["unexplained_bytes"] > 160 << 20
    assert report["holdings"]["by_job"][0]["table"] == "kv/functions"
    assert report["holdings"]["jobs"]["01000000"]["entrypoint"] == "python app.py"
    assert "_memory.json" in server.log


def test_a_stall_is_reported_while_it_lasts_and_completed_after(new_server):
    server = start(new_server, STALL_REPORT_AFTER="500ms")
    server.connect().status()

    def of_our_stall(having):
        found = reports(server, "stall", having)
        return [each for each in found if any("wait_for_release" in f for f in each["stack"])]

    server.process.send_signal(signal.SIGUSR2)
    (during,) = wait_until(lambda: of_our_stall("stack"), "the stall is reported")
    (server.folder / "release").touch()
    (after,) = wait_until(lambda: of_our_stall("status"), "the report is completed")

    assert "still is" in during["summary"]
    assert during["stack"][0].startswith("wait_for_release (")
    assert after["stall_seconds"] >= 0.5
    assert "mostly not running" in after["summary"]
    assert of_our_stall("stack") == [after]


@pytest.mark.slow
def test_a_stopped_process_reports_when_it_resumes(new_server):
    server = start(new_server, STALL_REPORT_AFTER="500ms")
    server.connect().status()

    server.process.send_signal(signal.SIGSTOP)
    time.sleep(1)
    server.process.send_signal(signal.SIGCONT)

    found = wait_until(lambda: reports(server, "stall", "status"), "the stall is reported")
    assert "mostly not running" in found[-1]["summary"]


@pytest.mark.slow
def test_reports_can_be_turned_off_and_may_fail(new_server):
    silent, blocked = (start(new_server, MEMORY_BUDGET="256MiB", MAX_REPORTS=n) for n in (0, 1))
    (blocked.folder / "logs/.gcs_report").mkdir(parents=True)
    for server in (silent, blocked):
        toggle_ballast(server, server.connect(), is_near=True)
        assert reports(server, "memory") == []
    assert "Cannot write the report" in blocked.log


def test_at_the_cap_the_oldest_of_the_commoner_kind_goes(tmp_path):
    def write(most, second, kind):
        name = f"gcs_report_20260101T0000{second:02}.000Z_{kind}.json"
        ReportFolder(str(tmp_path), most).write(str(tmp_path / name), {})

    def kept():
        return [(int(n[24:26]), n[32:-5]) for n in sorted(os.listdir(tmp_path)) if "report" in n]

    (tmp_path / "raylet.out").touch()
    write(3, 0, "memory")
    for second in (1, 2, 3, 4, 4):
        write(3, second, "stall")
    assert kept() == [(0, "memory"), (3, "stall"), (4, "stall")]
    write(1, 5, "memory")
    assert kept() == [(5, "memory")]
    write(1, 6, "stall")
    assert kept() == [(6, "stall")]
    assert (tmp_path / "raylet.out").exists()

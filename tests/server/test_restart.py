"""`gcs restart`: a live server moves to the code that is installed now."""

import contextlib
import itertools
import shutil
import subprocess
import sys

import grpc
import pytest

from tests.diagnostics.operating import Operator, repeating
from tests.real_ray.harness import wait_until
from tests.storage import state
from tests.wire.server import REPOSITORY

FIRST_RELEASE = "33f7c40"


def install_current(site):
    shutil.rmtree(site / "gcs", ignore_errors=True)
    shutil.copytree(REPOSITORY / "gcs", site / "gcs")


def install_first_release(site):
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "gcs"], cwd=REPOSITORY, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip("This checkout lacks the first release's commit")
    subprocess.run(["tar", "-x", "-C", site], input=archive.stdout, check=True)


@pytest.fixture
def site(tmp_path):
    """An environment whose `gcs` can be replaced."""
    (folder := tmp_path / "site").mkdir()
    return folder


def start_from(site, new_server, **options):
    server = new_server(ray_config=state.NO_HEALTH_CHECKS, **options)
    server.environment["PYTHONPATH"] = str(site)
    return server.start_supervised(
        [sys.executable, "-P", "-c", "from gcs.cli.launch import main; main()"]
    )


@contextlib.contextmanager
def under_load(client):
    """Yields the keys that were acknowledged."""
    acknowledged, numbers = [], itertools.count()

    def put():
        with contextlib.suppress(grpc.RpcError):
            state.put(client, key := b"load/%d" % next(numbers))
            acknowledged.append(key)

    with repeating(put):
        wait_until(lambda: len(acknowledged) > 20, "the load runs")
        yield acknowledged
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 20, "the load goes on")


@pytest.mark.parametrize("store", ["file", "redis"])
def test_an_upgrade_from_the_first_release_under_load_loses_nothing(
    new_server, site, request, store
):
    install_first_release(site)
    flags = request.getfixturevalue("redis").flags if store == "redis" else []
    server = start_from(site, new_server, flags=flags)
    gcs, client = Operator(server), server.connect()
    state.populate(client)
    before = state.describe(client)
    assert "has no GetQuotas" in gcs.error("quota")

    with under_load(client) as acknowledged:
        install_current(site)
        gcs.text("restart")

    assert state.describe(client) | {"values": None} == before | {"values": None}
    assert all(state.get(client, key) == b"value" for key in acknowledged)

    def listed():
        return gcs.json("remove", "kv", "--prefix", "load/")["kv_entries"]

    wait_until(lambda: listed() >= len(acknowledged), "the old entries have owners")
    assert gcs.json("restart")["pid"] == client.status()["pid"]
    assert server.errors == ""


@pytest.mark.parametrize(
    ("path", "line", "fragment"),
    [
        ("services/kv.py", "import missing_package", "No module named 'missing_package'"),
        ("cluster/cluster.py", "Cluster.load = lambda self: 1 / 0", "ZeroDivisionError"),
        ("storage/schema.py", "FORMAT_VERSION = 0", "this release reads up to 0"),
    ],
)
def test_code_that_would_not_start_leaves_the_server_running(
    new_server, site, path, line, fragment
):
    install_current(site)
    server = start_from(site, new_server)
    gcs, pid = Operator(server), server.serving(life=1).pid
    with open(site / "gcs" / path, "a") as source:
        source.write(line + "\n")

    refusal = gcs.error("restart")

    assert "would not start, so the server goes on" in refusal
    assert fragment in refusal
    assert gcs.json("status")["pid"] == pid


def test_it_applies_settings_that_need_a_restart(new_server):
    server = new_server().start_supervised()
    gcs = Operator(server)
    gcs.text("settings", "set", "MAX_CONCURRENT_CALLS", "32")

    pid = gcs.json("restart")["pid"]

    status = gcs.json("status")
    assert (status["pid"], status["slots"]["total"], status["restarts"]) == (pid, 32, 1)
    assert server.errors == ""


def test_a_server_without_a_supervisor_stays_up(server):
    assert "No supervisor" in Operator(server).error("restart")
    assert server.process.poll() is None

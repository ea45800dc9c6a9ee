"""Every way of making an unmodified Ray launch our server, and what a failed start looks like."""

import socket
from pathlib import Path

import psutil
import pytest
import ray

from tests.cli.commands import SERVER_SCRIPT
from tests.real_ray.actors import Counter
from tests.real_ray.harness import REPOSITORY, Cluster, RemotePython, is_running, wait_until

IDLE_RSS_BUDGET = 72 * 2**20
GCS_RUN = ("gcs", "run", "--")
INIT_OPTIONS = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 100 * 2**20}
RAY_INIT = ("python", "-c", f"import ray; ray.init(**{INIT_OPTIONS})")


def init_ray():
    return ray.init(**INIT_OPTIONS)["gcs_address"]


def use_an_actor():
    return ray.get(Counter.remote().increment.remote())


def mirror_ray(sandbox, version=None):
    """A Ray made of links to the real one's files, which the sandbox's processes will import."""
    real, mirror = Path(ray.__file__).parent, sandbox.home / "site-packages/ray"
    folders = [Path("core/src/ray/gcs"), *Path("core/src/ray/gcs").parents]
    (mirror / folders[0]).mkdir(parents=True)
    for folder in folders:
        for entry in (real / folder).iterdir():
            link = mirror / folder / entry.name
            if not link.exists() and entry.name != "__pycache__":
                link.symlink_to(entry)
    if version:
        (mirror / "_version.py").unlink()
        (mirror / "_version.py").write_text(f'commit = "{"f" * 40}"\nversion = "{version}"\n')
    sandbox.environment["PYTHONPATH"] += f":{mirror.parent}"
    return mirror


def test_under_gcs_run_ray_init_gets_a_small_server_that_ends_with_it(sandbox):
    (sandbox.home / ".ray/auth_token").unlink()  # As on a first run: `ray.init` makes one.
    with RemotePython(sandbox, launcher=GCS_RUN) as app:
        cluster = Cluster(sandbox, app.call(init_ray))
        sandbox.token = (sandbox.home / ".ray/auth_token").read_text().strip()
        supervisor = cluster.supervisor()
        ours = [supervisor, *supervisor.children(recursive=True)]
        assert supervisor.ppid() == app.process.pid
        assert ours == [supervisor, cluster.server()]
        assert [process.name() for process in ours] == ["gcs_server"] * 2
        assert sum(process.memory_info().rss for process in ours) <= IDLE_RSS_BUDGET

        with cluster.serving("CreateActor"):
            assert app.call(use_an_actor) == 1
    assert app.process.returncode == 0
    wait_until(lambda: not any(is_running(process.pid) for process in ours), "both have ended")


@pytest.mark.slow
def test_after_gcs_install_a_plain_ray_init_gets_our_server_until_gcs_uninstall(sandbox):
    mirror = mirror_ray(sandbox)
    sandbox.run("gcs", "install", "--ray-dir", mirror)
    with RemotePython(sandbox) as app:
        cluster = Cluster(sandbox, app.call(init_ray))
        with cluster.serving("CreateActor"):
            assert app.call(use_an_actor) == 1
        ours = [cluster.server().pid, cluster.supervisor().pid]
        app.kill()
    wait_until(lambda: not any(map(is_running, ours)), "our processes follow a killed driver")

    sandbox.run("gcs", "uninstall", "--ray-dir", mirror)
    with RemotePython(sandbox) as app:
        server = psutil.Process(int(Cluster(sandbox, app.call(init_ray)).kv_get(b"gcs_pid")))
        assert Path(server.exe()).is_relative_to(Path(ray.__file__).resolve().parent)


@pytest.mark.parametrize("way", ["gcs run", "symbolic link"])
def test_an_unsupported_ray_shows_the_user_both_versions(sandbox, way):
    mirror = mirror_ray(sandbox, version="2.99.0")
    sandbox.environment["RAY_gcs_server_port_wait_time_s"] = "600"  # Waiting it out would fail.
    if way == "symbolic link":
        sandbox.run("ln", "-sf", SERVER_SCRIPT, mirror / "core/src/ray/gcs/gcs_server")
    result = sandbox.run(*(GCS_RUN if way == "gcs run" else ()), *RAY_INIT, check=False)
    assert result.returncode != 0
    assert "supports Ray 2.52 to 2.61, but this is Ray 2.99.0" in result.stdout


def test_a_bad_setting_is_shown_to_the_user(sandbox):
    sandbox.environment["GCS_SERVER_MAX_CONCURRENT_CALLS"] = "plenty"
    result = sandbox.run(*GCS_RUN, *RAY_INIT, check=False)
    [line] = (sandbox.logs / "gcs_server.err").read_text().splitlines()
    assert result.returncode != 0
    assert "plenty" in line
    assert line in result.stdout


def test_a_port_in_use_gets_one_line(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        port = occupant.getsockname()[1]
        flags = (f"--gcs_server_port={port}", "--node-ip-address=127.0.0.1")
        result = sandbox.run("gcs_server", *flags, f"--session-dir={sandbox.home}", check=False)
    [error] = [line for line in result.stdout.splitlines() if " I " not in line]
    assert result.returncode != 0
    assert " E " in error
    assert str(port) in error


@pytest.mark.slow
def test_the_demo_does_not_pass_off_rays_own_server_as_ours(sandbox):
    result = sandbox.run("python", REPOSITORY / "examples/demo.py", check=False)
    assert result.returncode == 1
    assert "Ray's own server" in result.stdout
    assert "Served by lean-gcs" not in result.stdout

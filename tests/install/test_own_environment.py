"""The README's first recipe, as a user who is not root and whose Ray runs on another Python.

`make test-install` fetches the Pythons and the wheels, so nothing here uses the network.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.real_ray.harness import Sandbox
from tests.real_ray.test_distribution import as_git_url, as_wheel, copy_sources

MATRIX = Path(sys.prefix, "matrix")
NOBODY = 65534
APP = """
import subprocess, sys, ray
from ray.experimental.internal_kv import _internal_kv_get

@ray.remote
class Actor:
    def python(self):
        return "%d.%d" % sys.version_info[:2]

ray.init(num_cpus=1, include_dashboard=False)
print("Ray's Python:", ray.get(Actor.remote().python.remote()))
server = "/proc/%d" % int(_internal_kv_get(b"gcs_pid"))
print("Server:", open(server + "/cmdline").read().replace("\\0", " "))
print("User:", subprocess.check_output(["stat", "-c", "%u", server], text=True))
subprocess.run(["gcs", "status", "--json", "--address", ray.get_runtime_context().gcs_address])
"""


@pytest.fixture(scope="module")
def machine():
    """What an administrator has put where everyone can read it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("python-3.11", "python-3.14", "wheels"):
            shutil.copytree(MATRIX / part, folder / part, symlinks=True)
        shutil.copy(Path(sys.prefix, "bin/uv"), folder)
        yield folder


class User:
    def __init__(self, sandbox, machine):
        self._sandbox = sandbox
        self.id = os.getuid() or NOBODY
        self._switch = []
        if not os.getuid():
            sandbox.run("chown", "-R", f"{NOBODY}:{NOBODY}", sandbox.home)
            self._switch = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        home, wheels = sandbox.home, machine / "wheels"
        folders = [home / "ray-env/bin", home / ".local/bin", machine, "/usr/bin", "/bin"]
        kept = ("RAY_", "GRPC_ENABLE_FORK_SUPPORT", "HOME", "PYTHONUNBUFFERED")
        sandbox.environment = {
            **{name: text for name, text in sandbox.environment.items() if name.startswith(kept)},
            "PATH": os.pathsep.join(map(str, folders)),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(wheels),
            "UV_OFFLINE": "1",
            "UV_FIND_LINKS": str(wheels),
        }

    def run(self, *command):
        return self._sandbox.run(*self._switch, *command).stdout


def with_uv(user, python, package):
    user.run("uv", "tool", "install", "--python", python, package)


def with_pipx(user, python, package):
    with_uv(user, python, "pipx")
    user.run("pipx", "install", "--backend=pip", package)


@pytest.mark.parametrize(
    ("install", "package"),
    [
        (with_uv, as_wheel),
        (with_pipx, as_git_url),
        pytest.param(with_uv, as_git_url, marks=pytest.mark.slow),
        pytest.param(with_pipx, as_wheel, marks=pytest.mark.slow),
    ],
)
def test_run_and_install_find_the_users_ray_and_change_no_package(machine, install, package):
    with Sandbox() as sandbox:
        requirement = package(sandbox, copy_sources(sandbox.home / "sources"))
        (sandbox.home / "app.py").write_text(APP)
        user = User(sandbox, machine)
        user.run("uv", "venv", "--python", machine / "python-3.11/bin/python", "ray-env")
        user.run("uv", "pip", "install", "--python=ray-env", "ray", "protobuf<4")
        packages = user.run("uv", "pip", "freeze", "--python=ray-env")

        install(user, machine / "python-3.14/bin/python", requirement)

        def check_served_by_us(output):
            assert "Ray's Python: 3.11" in output
            assert "/lean-gcs/bin/python -P -m gcs.server" in output
            assert f"User: {user.id}" in output
            assert '"RegisterActor": 1' in output  # From `gcs status`.

        check_served_by_us(user.run("gcs", "run", "--", "python", "app.py"))
        assert "ray-env/lib/python3.11/site-packages/ray now" in user.run("gcs", "install")
        check_served_by_us(user.run("python", "app.py"))
        assert "its own server again" in user.run("gcs", "uninstall")
        assert user.run("uv", "pip", "freeze", "--python=ray-env") == packages

"""A home folder and an environment in which Ray stays on loopback, and the processes run in it."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import psutil

from tests.real_ray.harness.waiting import is_running, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]

LOOPBACK_SETTINGS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: use 127.0.0.1, on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    # After `ray start`, the dashboard would still report that reports are off.
    "RAY_USAGE_STATS_REPORT_URL": "",
}


class Sandbox:
    """`environment` is what its processes start with; change it freely between starts."""

    def __init__(self):
        # Not pytest's tmp_path: Ray's sockets live here, and their paths have at most 107 bytes.
        self.home = Path(tempfile.mkdtemp(prefix="gcs-", dir="/tmp"))
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # Stops the cloud probes.
        self.token = secrets.token_hex(16)
        (self.home / ".ray").mkdir()
        (self.home / ".ray/auth_token").write_text(self.token)
        self.environment = {
            **{
                name: value
                for name, value in os.environ.items()
                if not name.startswith(("RAY_", "GCS_SERVER_", "LEAN_GCS_"))
            },
            **LOOPBACK_SETTINGS,
            # Ray Client's proxy forks to start a server, and gRPC's handlers can crash the child.
            "GRPC_ENABLE_FORK_SUPPORT": "0",
            "HOME": str(self.home),
            "RAY_TMPDIR": str(self.home),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "PYTHONPATH": str(REPOSITORY),  # Drivers and workers import the tests' modules.
            "PYTHONUNBUFFERED": "1",
        }
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, error_type, error, traceback):
        self.close(keep_files=error is not None)

    @property
    def logs(self):
        """The log folder of the newest Ray session."""
        return self.home / "ray/session_latest/logs"

    def start(self, *command, **popen_options):
        """Start a process. Its stdout and stderr go to the file at `process.output`."""
        output = self.home / f"process-{len(self._started)}.log"
        with output.open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # So that `processes` finds its orphans too.
                **popen_options,
            )
        process.output = output
        self._started.append((process, psutil.Process(process.pid)))
        return process

    def run(self, *command, check=True, timeout_s=120):
        """Run a command to its end. The result's `stdout` includes its stderr."""
        process = self.start(*command)
        code = process.wait(timeout_s)
        output = process.output.read_text()
        assert code == 0 or not check, f"{command} exited with {code}:\n{output}"
        return subprocess.CompletedProcess(command, code, output)

    def kill(self, started):
        """Kill a process from `start`, and all that it has left running."""
        wait_until(lambda: self._kill_processes(started), "its processes are gone")

    def processes(self, started=None):
        """Every live process that descends from `started`, or from any that we started."""
        # A session's id is its leader's pid, which may be reused once the session is empty.
        sessions = {
            leader.pid
            for process, leader in self._started
            if started in (None, process)
            and (leader.is_running() or not psutil.pid_exists(leader.pid))
        }
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process not in found and os.getsid(process.pid) in sessions:
                    found.update([process, *process.children(recursive=True)])
        return [process for process in found if is_running(process.pid)]

    def close(self, keep_files=False):
        wait_until(self._kill_processes, "the sandbox's processes are gone")
        for process, _ in self._started:
            process.wait()
        if keep_files:
            print(f"Ray's logs are kept in {self.home}")
        else:
            shutil.rmtree(self.home, ignore_errors=True)

    def _kill_processes(self, started=None):
        """Returns whether none was left. One may have forked meanwhile, so callers repeat."""
        remaining = self.processes(started)
        for process in remaining:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return not remaining


def sandbox_for(request):
    """A sandbox for a pytest fixture of any scope. If a test fails in it, its logs are kept."""
    sandbox = Sandbox()
    failures = request.session.testsfailed
    request.addfinalizer(lambda: sandbox.close(keep_files=request.session.testsfailed > failures))
    return sandbox

"""`gcs_server`, launched as Ray launches it, with `fake_server.py` as the server."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import gcs.server
from tests.cli import fake_server
from tests.real_ray.harness import wait_until


class Launched:
    def __init__(self, folder, plan="serve", flags=(), program="gcs_server", before_exec=None):
        self._folder = folder
        self.port_file = folder / "gcs_server_port_ab12"
        self.flags = [
            "--gcs_server_port=0",
            f"--session-dir={folder}",
            "--node-id=ab12",
            f"--stdout_filepath={folder / 'out'}",
            f"--stderr-filepath={folder / 'err'}",
            *flags,
        ]
        (folder / "plan").write_text(plan)
        for name in ("lives", "signals"):
            (folder / name).write_text("")

        # A `gcs` package that has the fake server, and the real package's other modules.
        overlay = folder / "overlay/gcs"
        (overlay / "server").mkdir(parents=True, exist_ok=True)
        for package, stand_in in ((gcs, overlay), (gcs.server, overlay / "server")):
            (stand_in / "__init__.py").write_text(f"__path__ += {package.__path__!r}")
        (overlay / "server/__main__.py").write_text(Path(fake_server.__file__).read_text())
        python_path = [str(overlay.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.process = subprocess.Popen(
            [program, *self.flags],
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(python_path),
                "FAKE_SERVER_FOLDER": str(folder),
            },
            cwd=folder,
            start_new_session=True,
            preexec_fn=lambda: _prepare_signals(before_exec),  # noqa: PLW1509
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def lines(self, name):
        """The complete lines of `out`, `err`, `lives` or `signals`."""
        return (self._folder / name).read_text().split("\n")[:-1]

    def life(self, number):
        """Wait for the server's first, second, ... life, and return its report."""
        wait_until(lambda: len(self.lines("lives")) >= number, f"life {number} has begun")
        return json.loads(self.lines("lives")[number - 1])

    def exit_code(self):
        return self.process.wait(60)


def _prepare_signals(before_exec):
    # A shell that runs the tests in the background ignores these.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if before_exec:
        before_exec()

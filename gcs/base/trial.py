"""Finds out whether the code that is installed now would start in place of a running server.

A server imports this at its start: by the time of an upgrade, the files are another release's.
"""

import os
import subprocess

TIMEOUT_SECONDS = 120
_OF_THAT_PROCESS_ONLY = ("LEAN_GCS_SUPERVISOR_PID", "LEAN_GCS_READY_FD", "LEAN_GCS_FALL_BACK")


class Trial:
    def __init__(self, server_pid: int, more_environment: dict[str, str]) -> None:
        """Runs `gcs.server.trial` with the flags and variables that the server was started with."""
        words = _read_list(f"/proc/{server_pid}/cmdline")
        flags = words[words.index("gcs.server") + 1 :]
        pairs = (each.partition("=") for each in _read_list(f"/proc/{server_pid}/environ"))
        environment = {name: text for name, _, text in pairs if name not in _OF_THAT_PROCESS_ONLY}
        self._errors = open(os.memfd_create("trial"), "rb")  # noqa: SIM115 (closed by `end`)
        self._process = subprocess.Popen(
            [words[0], "-P", "-m", "gcs.server.trial", *flags],
            cwd=f"/proc/{server_pid}/cwd",
            env=environment | more_environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def end(self) -> str | None:
        """Why the code would not start, if it would not. A trial that still runs has failed."""
        was_running = self.is_running
        self._process.kill()
        code = self._process.wait()
        with self._errors as errors:
            errors.seek(max(0, os.fstat(errors.fileno()).st_size - 2000))
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if not code:
            return None
        reason = f"Its trial took over {TIMEOUT_SECONDS} s." if was_running else last_line
        return (
            "The installed code would not start, so the server goes on as it is. "
            f"{reason or f'Its trial exited with code {code}.'}"
        )


def _read_list(path: str) -> list[str]:
    with open(path, "rb") as file:
        return os.fsdecode(file.read()).removesuffix("\0").split("\0")

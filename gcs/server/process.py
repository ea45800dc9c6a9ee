"""What Ray and the supervisor expect of this process."""

import atexit
import contextlib
import ctypes
import faulthandler
import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from gcs.base.errors import StartupError
from gcs.server.supervisor import DUMP_STACKS_SIGNAL, STARTING_FILE_VARIABLE
from gcs.settings.ray_flags import RayFlags

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from gcs.server.configuration import Configuration

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15


def supervisor_pid() -> int | None:
    pid = os.environ.get("LEAN_GCS_SUPERVISOR_PID")
    return int(pid) if pid else None


def prepare_process() -> None:
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_NAME, b"gcs_server", 0, 0, 0)  # `ray stop` looks for this name.
    if (supervisor := supervisor_pid()) is not None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        if os.getppid() != supervisor:
            raise StartupError("The supervisor ended while the server was starting.")
    faulthandler.register(DUMP_STACKS_SIGNAL, sys.stdout)
    _prefer_own_packages()
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Ray shows our stderr to every driver.
    # Its fork handler would stop gRPC's threads whenever a profiler is started.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    # Every raylet and worker holds a connection.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _prefer_own_packages() -> None:
    """We inherit Ray's PYTHONPATH, whose packages may be built for another Python."""
    inherited = {
        os.path.abspath(each) for each in os.environ.get("PYTHONPATH", "").split(":") if each
    }
    sys.path.sort(key=lambda entry: entry in inherited)
    os.environ["PYTHONPATH"] = ":".join(sys.path)  # For the profilers.


def exit_at_once(code: int) -> NoReturn:
    """Everything is committed. Closing thousands of connections one by one would only be slow."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)


class Heartbeat:
    """The pipe to the supervisor: one line once we serve, and then a byte every second."""

    def __init__(self) -> None:
        self._pipe: int | None = None

    def start(self, port: int, for_next_server: str) -> None:
        if self._pipe is None and (descriptor := os.environ.get("LEAN_GCS_READY_FD")):
            self._pipe = int(descriptor)
            with open(self._pipe, "w", closefd=False) as pipe:
                # The supervisor of release 0.1 takes the first 16 bytes for the port.
                pipe.write(f"{port:<16} {for_next_server}\n")
            os.set_blocking(self._pipe, False)
            os.set_inheritable(self._pipe, False)

    def beat(self) -> None:
        if self._pipe is not None:
            with contextlib.suppress(OSError):  # The supervisor is stopped, or gone.
                os.write(self._pipe, b".")


def on_stop_signal(loop: "AbstractEventLoop", stop: Callable[[str], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop, f"It was stopped by {number.name}.")


def report_ready(
    config: "Configuration", heartbeat: Heartbeat, port: int, redis_epoch: int | None
) -> None:
    """To Ray's launcher, and to the supervisor. A standby does, and again once it leads."""
    _write_port_file(config.flags, port)
    heartbeat.start(port, config.for_next_server(redis_epoch).encode())
    _end_launchers_wait()


def _end_launchers_wait() -> None:
    if starting_file := os.environ.get(STARTING_FILE_VARIABLE):
        with contextlib.suppress(OSError):  # After a crash it is gone already.
            os.unlink(starting_file)


def _write_port_file(flags: RayFlags, port: int) -> None:
    if not (flags.session_dir and flags.node_id):
        return
    path = os.path.join(flags.session_dir, f"gcs_server_port_{flags.node_id}")
    # After a crash the file is already right, and the disk may be too full for another.
    with contextlib.suppress(OSError), open(path) as file:
        if file.read() == str(port):
            return
    # Ray parses whatever it first finds there, so the file must appear whole.
    draft = os.path.join(os.path.dirname(path), f".port.{os.getpid()}")
    try:
        with open(draft, "w") as file:
            file.write(str(port))
        os.replace(draft, path)
    except OSError as error:
        raise StartupError(f"Cannot write the port file {path}: {error.strerror}.") from None

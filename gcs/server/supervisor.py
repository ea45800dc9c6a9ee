"""Keeps the server running: Ray never restarts it, and takes the node down when it exits.

Runs as a script under `python -I -S` for the cluster's whole life, and its memory counts towards
the server's. So it imports only modules that are built into the interpreter, and nothing of ours.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` imports `enum`, which costs 0.8 MiB.

SAVED_PRELOAD_VARIABLE = "LEAN_GCS_SERVER_LD_PRELOAD"
LAST_START_VARIABLE = "LEAN_GCS_LAST_START"
"""What the last server that came to serve under this supervisor left for the next."""
FALL_BACK_VARIABLE = "LEAN_GCS_FALL_BACK"
"""Set after a restart that did not come to serve: use the settings of the last start."""
STARTING_FILE_VARIABLE = "LEAN_GCS_STARTING_FILE"
"""Under `gcs run`, Ray waits until this file is gone, or we have left an error in it and exited."""
LAST_EXIT_VARIABLE = "LEAN_GCS_LAST_EXIT"
"""How the last server ended, in words."""
RESTART_EXIT_CODE = 76
"""The server wants to be started again, on the code that is installed now."""
REPLACED_EXIT_CODE = 75
"""Another server has taken over the cluster, so this one must stay down."""

# A server that dies sooner than this after its start has not recovered.
STABLE_AFTER_S = 10.0
# One entry per restart without recovery; then we give up. Ray's clients wait 60 s in all.
RESTART_DELAYS_S = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2.0)

# These count the seconds in which we ran ourselves, so a pause of the machine counts as one.
FROZEN_AFTER_TICKS = 20
STOP_WITHIN_TICKS = 5

DUMP_STACKS_SIGNAL = signal.SIGRTMIN
STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT}
FORWARDED_SIGNALS = STOP_SIGNALS | {signal.SIGUSR1, signal.SIGUSR2}


def server_environment() -> dict[str, str]:
    """The server's environment: the one that Ray gave us, and who its supervisor is."""
    environment = dict(os.environ)
    if SAVED_PRELOAD_VARIABLE in environment:
        environment["LD_PRELOAD"] = environment.pop(SAVED_PRELOAD_VARIABLE)
    # Python's own allocator keeps 1 MiB arenas that gRPC cannot reuse, so shedding made no room.
    environment.setdefault("PYTHONMALLOC", "malloc")
    # Likewise, with an arena each, what one thread frees is of no use to the others.
    environment.setdefault("MALLOC_CONF", "narenas:1")
    for name in (LAST_START_VARIABLE, FALL_BACK_VARIABLE, LAST_EXIT_VARIABLE):
        environment.pop(name, None)
    environment["LEAN_GCS_SUPERVISOR_PID"] = str(os.getpid())
    return environment


class _Pipe:
    """From the server: one line once it serves, and then a byte every second."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._descriptor = descriptor
        self._line = b""
        self.port: int | None = None
        self.for_next_server = ""
        self.fell_silent = False

    def read(self) -> bool:
        """Whether the server has written since the last read."""
        try:
            data = os.read(self._descriptor, 1 << 16)
        except BlockingIOError:
            return False
        if self.port is None:
            self._line += data
            line, ended, _ = self._line.decode().partition("\n")
            if ended:
                port, _, self.for_next_server = line.partition(" ")
                self.port, self._line = int(port), b""
        return bool(data)


class Supervisor:
    """Takes signals synchronously, so that none can fall between a death and the restart."""

    def __init__(self, flags: list[str]) -> None:
        self._flags = flags
        self._stop_requested = False
        self._for_next_server: dict[str, str] = {}
        self._inherited_mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
        # Ray blocks SIGINT to shield us from a driver's Ctrl-C, and nohup ignores SIGHUP.
        self._awaited = {
            number
            for number in FORWARDED_SIGNALS
            if signal.getsignal(number) != signal.SIG_IGN
            and not (number == signal.SIGINT and number in self._inherited_mask)
        } | {signal.SIGCHLD}
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If ignored, exit codes would be lost.
        signal.pthread_sigmask(signal.SIG_BLOCK, self._awaited)

    def run(self) -> int:
        """Supervise until the server stops for good. Returns our exit code."""
        port: int | None = None
        restarts = 0
        while True:
            started_at = time.monotonic()
            code, served_port = self._run_server(port)
            port = served_port or port
            if code in (0, REPLACED_EXIT_CODE) or self._stop_requested or -code in STOP_SIGNALS:
                return _as_exit_code(code)
            if port is None:
                if code < 0:  # In every other case the server has said why.
                    log_error(f"The server {_describe(code)} before it began to serve.")
                release_waiting_launcher(self._flags)
                return _as_exit_code(code)

            has_recovered = time.monotonic() - started_at >= STABLE_AFTER_S
            if served_port and (has_recovered or code == RESTART_EXIT_CODE):
                restarts = 0
            if restarts == len(RESTART_DELAYS_S):
                log_error(
                    f"The server is in a crash loop: it {_describe(code)}, and none of {restarts} "
                    f"restarts in a row served for {STABLE_AFTER_S:.0f} s. Giving up."
                )
                return _as_exit_code(code)
            settings = ""
            if not served_port:
                self._for_next_server[FALL_BACK_VARIABLE] = "1"
                settings = ", with the settings of its last good start"
            _log_warning(f"The server {_describe(code)}; restarting it on port {port}{settings}.")
            if self._stop_arrives_within(RESTART_DELAYS_S[restarts]):
                return 0
            restarts += 1

    def _run_server(self, port: int | None) -> tuple[int, int | None]:
        """One life of the server: its exit code, and its port if it came to serve."""
        command = [sys.executable, "-P", "-m", "gcs.server", *self._flags]
        ready_reader, ready_writer = os.pipe()
        os.set_inheritable(ready_writer, True)
        environment = server_environment() | {"LEAN_GCS_READY_FD": str(ready_writer)}
        if port is not None:
            command.append(f"--gcs_server_port={port}")
            environment |= self._for_next_server
        try:
            pid = os.posix_spawn(command[0], command, environment, setsigmask=self._inherited_mask)
        except OSError as error:
            log_error(f"Cannot start the server with {command[0]}: {error.strerror}.")
            return 1, None
        else:
            code = self._watch_until_exit(pid, pipe := _Pipe(ready_reader))
            if pipe.port:
                self._for_next_server = {LAST_START_VARIABLE: pipe.for_next_server}
                how = "froze, and was killed" if pipe.fell_silent else _describe(code)
                self._for_next_server[LAST_EXIT_VARIABLE] = how
            return code, pipe.port
        finally:
            os.close(ready_reader)
            os.close(ready_writer)

    def _watch_until_exit(self, pid: int, pipe: _Pipe) -> int:
        silent_ticks = stopping_ticks = 0
        cgroup = _own_cgroup()
        while True:
            received = signal.sigtimedwait(self._awaited, 1)
            is_heard = pipe.read()
            exited, status = os.waitpid(pid, os.WNOHANG)
            if exited:
                pipe.read()
                return os.waitstatus_to_exitcode(status)
            number = received.si_signo if received else None
            if number in FORWARDED_SIGNALS:
                # The server may survive SIGHUP or SIGQUIT, so only these two settle its fate.
                self._stop_requested |= number in (signal.SIGTERM, signal.SIGINT)
                os.kill(pid, number)
            is_tick = received is None
            # A start takes as long as its store, or as Redis, does.
            silent_ticks = 0 if is_heard or pipe.port is None else silent_ticks + is_tick
            stopping_ticks += self._stop_requested and is_tick
            if is_tick and silent_ticks == FROZEN_AFTER_TICKS:
                _log_warning(
                    f"The server has been frozen for {FROZEN_AFTER_TICKS} s, and is replaced. "
                    "Its stacks follow, unless it is stopped."
                )
                os.kill(pid, DUMP_STACKS_SIGNAL)
            pipe.fell_silent = silent_ticks > FROZEN_AFTER_TICKS
            if pipe.fell_silent or stopping_ticks >= STOP_WITHIN_TICKS:
                os.kill(pid, signal.SIGKILL)
            if cgroup != (cgroup := _own_cgroup()):
                _move_to_cgroup(pid, cgroup)

    def _stop_arrives_within(self, seconds: float) -> bool:
        return signal.sigtimedwait(self._awaited & STOP_SIGNALS, seconds) is not None


def _own_cgroup() -> str:
    try:
        with open("/proc/self/cgroup", "rb") as file:
            return os.fsdecode(file.read()).partition("0::")[2].strip()
    except OSError:
        return ""


def _move_to_cgroup(pid: int, cgroup: str) -> None:
    """With resource isolation, Ray moves the pid that it started, which is ours, to its protected
    cgroup. A later server is born there."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            mounts = [os.fsdecode(line).split()[3:5] for line in file if b" - cgroup2 " in line]
        for root, folder in mounts:
            if cgroup.startswith(root):
                with open(f"{folder}/{cgroup.removeprefix(root)}/cgroup.procs", "wb", 0) as members:
                    members.write(b"%d" % pid)
                return
    except OSError as error:
        _log_warning(f"Cannot move the server to our cgroup {cgroup}: {error.strerror}.")


def _as_exit_code(code: int) -> int:
    if code == -signal.SIGTERM:  # Stopped before it had installed its handler.
        return 0
    return 128 - code if code < 0 else code


def _describe(code: int) -> str:
    if code == RESTART_EXIT_CODE:
        return "has asked to be started again"
    if code == -signal.SIGALRM:
        return "did not run for as long as its lease, and was ended"
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


def flag_value(flags: list[str], name: str) -> str | None:
    """The last value given for a flag. Ray spells flags with both `-` and `_`."""
    found = None
    for flag, following in zip(flags, [*flags[1:], None], strict=False):
        flag_name, equals, value = flag.partition("=")
        if flag_name.replace("-", "_") == f"__{name}":
            found = value if equals else following
    return found


def release_waiting_launcher(flags: list[str]) -> None:
    """After a failed start, make Ray show our error at once.

    `gcs run` waits for it. Otherwise, if the server is to pick its port, Ray waits 30 s for the
    port file, blind to our exit. If that file holds no number, Ray raises an error that quotes it.
    """
    if starting_file := os.environ.get(STARTING_FILE_VARIABLE):
        try:
            with open(starting_file, "r+b") as file:
                file.write(_last_error(flags))
        except OSError:
            _log_warning("Cannot tell Ray's launcher why the start failed.")
    session_dir, node_id = flag_value(flags, "session_dir"), flag_value(flags, "node_id")
    path = f"{session_dir}/gcs_server_port_{node_id}"
    ray_is_waiting = session_dir and node_id and flag_value(flags, "gcs_server_port") == "0"
    if not ray_is_waiting or os.path.exists(path):
        return
    try:
        with open(f"{path}.failed", "wb") as staged:
            staged.write(b"lean-gcs did not start. " + _last_error(flags))
        os.replace(f"{path}.failed", path)
    except OSError:
        return  # Ray's own timeout still ends its wait.


def _last_error(flags: list[str]) -> bytes:
    """Our stderr's last line: the server's complaint, or the end of its traceback."""
    path = flag_value(flags, "stderr_filepath")
    if not path or not os.path.isfile(path):
        return b"The reason is on its stderr."
    with open(path, "rb") as log:
        return log.read().strip().rpartition(b"\n")[2]


def log_error(text: str) -> None:
    _log(2, "E", text)


def _log_warning(text: str) -> None:
    """Not on stderr, which Ray shows to every driver."""
    _log(1, "W", text)


def _log(fd: int, level: str, text: str) -> None:
    """Write a line in Ray's format: its launcher shows those of level E after a failed start."""
    now, pid = time.time(), os.getpid()
    stamp = f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(now))},{int(now % 1 * 1000):03}"
    caller = sys._getframe(2)
    file, number = os.path.basename(caller.f_code.co_filename), caller.f_lineno
    line = f"[{stamp} {level} {pid} {pid}] (gcs_server) {file}:{number}: {text}"
    if os.environ.get("RAY_BACKEND_LOG_JSON") == "1":
        escaped = "".join(f"\\u{ord(c):04x}" if c < " " or c in '"\\' else c for c in text)
        line = (
            f'{{"asctime":"{stamp}","levelname":"{level}","message":"{escaped}",'
            f'"component":"gcs_server","filename":"{file}","lineno":{number}}}'
        )
    try:
        os.write(fd, os.fsencode(line + "\n"))
    except OSError:
        return  # A full disk or a closed pipe must not prevent a restart.


def _name_process() -> None:
    """`ray stop` finds the server by process name, and must find us too or we would restart it."""
    try:
        with open("/proc/self/comm", "wb") as name:
            name.write(b"gcs_server")
    except OSError as error:
        _log_warning(f"Cannot set the process name, which `ray stop` looks for: {error.strerror}.")


if __name__ == "__main__":
    supervisor = Supervisor(sys.argv[1:])
    _name_process()
    sys.exit(supervisor.run())

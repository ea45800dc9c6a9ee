"""Runs one profile at a time, within limits, for as long as its caller stays."""

import contextlib
import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from typing import IO

from gcs.base.errors import CallError, GrpcCode
from gcs.base.json_types import Json
from gcs.diagnostics.profiling import tracking
from gcs.diagnostics.profiling.limits import RENDER_SECONDS, START_UP_SECONDS
from gcs.memory.governor import Governor
from gcs.ports.clock import TICK_SECONDS, Clock
from gcs.ports.replies import Reply

log = logging.getLogger(__name__)

_HIGHEST_SHARE_OF_BUDGET = 0.92
_PR_SET_PTRACER = 0x59616D61
_NO_ROOM = "the server's memory is too near its budget"


@dataclass(slots=True)
class _Run:
    kind: str
    call: Reply
    options: Json
    deadline: float
    """Of the tracking or, once there is a helper, of the helper."""
    capture: tracking.Capture | None = None
    helper: "subprocess.Popen[bytes] | None" = None
    outputs: list[IO[bytes]] = field(default_factory=list)


class Profiler:
    """Sampling and drawing happen in a helper process, so they cost the server no memory."""

    def __init__(
        self, clock: Clock, governor: Governor, from_start: tracking.Capture | None
    ) -> None:
        self._clock = clock
        self._governor = governor
        self._run: _Run | None = None
        self._from_start = from_start
        clock.call_later(TICK_SECONDS, self._tick)

    @property
    def running(self) -> str | None:
        if self._run:
            return self._run.kind
        return (
            "memory, from start-up" if self._from_start and self._from_start.is_tracking else None
        )

    def profile_memory(self, call: Reply, seconds: float, *, leaks: bool) -> None:
        if not self._from_start and self._is_short_of_memory():
            raise CallError(GrpcCode.RESOURCE_EXHAUSTED, f"Cannot track allocations: {_NO_ROOM}.")
        run = self._begin("memory", call, seconds, {"leaks": leaks})
        try:
            run.capture = self._from_start or tracking.Capture(every_object=leaks)
        except (ImportError, OSError, RuntimeError) as error:
            self._fail(run, f"Cannot start memray in the server: {error}")

    def profile_cpu(self, call: Reply, seconds: int, options: Json) -> None:
        run = self._begin("cpu", call, seconds, options | {"seconds": seconds})
        _allow_tracing_by(os.getpid())
        self._start_helper(run, seconds)

    def _begin(self, kind: str, call: Reply, seconds: float, options: Json) -> _Run:
        if self._run:
            raise CallError(
                GrpcCode.FAILED_PRECONDITION,
                f"A {self._run.kind} profile is running. Profiles run one at a time.",
            )
        run = _Run(kind, call, options, time.monotonic() + seconds)
        call.park(lambda: self._end(run, "was stopped: its caller went away"))
        self._run = run
        log.info("A %s profile of %g s begins.", kind, seconds)
        return run

    def _tick(self) -> None:
        self._clock.call_later(TICK_SECONDS, self._tick)
        run = self._run
        if (capture := (run and run.capture) or self._from_start) and capture.is_tracking:
            if self._is_short_of_memory():
                capture.stop(_NO_ROOM)
            elif capture.seconds > START_UP_SECONDS:
                capture.stop("tracking from start-up has a time limit")
        if run is None:
            return
        is_due = time.monotonic() >= run.deadline
        if run.helper:
            if _has_exited(run.helper):
                self._answer(run)
            elif is_due:
                self._drop_capture_from_start(run)
                self._fail(run, f"The profile was not drawn within {RENDER_SECONDS} s.")
        elif run.capture and (is_due or not run.capture.is_tracking):
            run.capture.stop()
            run.options |= {
                "capture_fd": run.capture.file.fileno(),
                "seconds": run.capture.seconds,
                "from_start": run.capture is self._from_start,
                "cut_short": run.capture.cut_short,
            }
            self._start_helper(run, 0)

    def _start_helper(self, run: _Run, seconds: float) -> None:
        run.deadline = time.monotonic() + seconds + RENDER_SECONDS
        module = "gcs.diagnostics.profiling.helper"
        order = json.dumps({"kind": run.kind, "pid": os.getpid(), **run.options})
        try:
            for _ in ("reply", "errors"):
                run.outputs.append(tempfile.TemporaryFile())  # noqa: SIM115 (closed by `_end`)
            run.helper = subprocess.Popen(
                [sys.executable, "-P", "-m", module, order],
                stdin=subprocess.DEVNULL,
                stdout=run.outputs[0],
                stderr=run.outputs[1],
                pass_fds=[run.capture.file.fileno()] if run.capture else [],
                env={name: text for name, text in os.environ.items() if name != "LD_PRELOAD"},
                process_group=0,
            )
        except OSError as error:
            self._fail(run, f"Cannot start the profile's helper process: {error}")

    def _answer(self, run: _Run) -> None:
        for file in run.outputs:
            file.seek(0)
        reply, errors = run.outputs
        self._drop_capture_from_start(run)
        if run.helper and (code := _reap(run.helper)):
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            self._fail(run, last_line or f"The profile's helper process ended with code {code}.")
            return
        run.call.send(reply.read())
        self._end(run, "is done")

    def _drop_capture_from_start(self, run: _Run) -> None:
        """Even if the capture from start-up cannot be drawn, or it would block all later ones."""
        if run.capture is self._from_start:
            self._from_start = None

    def _fail(self, run: _Run, message: str) -> None:
        run.call.fail(CallError(GrpcCode.FAILED_PRECONDITION, message))
        self._end(run, f"failed ({message})")

    def _end(self, run: _Run, outcome: str) -> None:
        self._run = None
        if run.helper:
            _reap(run.helper)
        if run.kind == "cpu":
            _allow_tracing_by(0)
        # What was tracked from start-up cannot be had again, so it waits for the next caller.
        if run.capture and run.capture is not self._from_start:
            run.capture.discard()
        for file in run.outputs:
            file.close()
        self._governor.release()
        log.info("The %s profile %s.", run.kind, outcome)

    def _is_short_of_memory(self) -> bool:
        return self._governor.rss > _HIGHEST_SHARE_OF_BUDGET * self._governor.budget


def _has_exited(helper: "subprocess.Popen[bytes]") -> bool:
    """It stays unreaped, so that its group's id is still ours to signal."""
    return os.waitid(os.P_PID, helper.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _reap(helper: "subprocess.Popen[bytes]") -> int:
    if helper.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(helper.pid, signal.SIGKILL)
    return helper.wait()


def _allow_tracing_by(pid: int) -> None:
    """Under Yama's default, a child may only trace a parent that has agreed. 0 withdraws that."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)

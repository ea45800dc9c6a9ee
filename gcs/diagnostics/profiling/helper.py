"""The process that the server starts to sample it, or to draw what it has tracked.

It writes the call's whole reply to stdout. If it fails, its last line on stderr says why.
"""

import contextlib
import ctypes
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gcs.diagnostics.profiling.limits import LARGEST_FILE_BYTES, LARGEST_REPLY_BYTES
from gcs.protos.own_pb2 import ProfileReply

_PACKAGE = Path(__file__).parents[2]
_PR_SET_PDEATHSIG = 1
_SITES = 20
_TOO_LARGE = "The profile is too large to send. Take a shorter one."
_HOW_TO_GRANT_PTRACE = (
    "py-spy may not read the server's memory, which takes ptrace. Grant the head's container "
    "the capability SYS_PTRACE (Docker: --cap-add SYS_PTRACE; Kubernetes: "
    "securityContext.capabilities.add) or, on a host, set kernel.yama.ptrace_scope to 1 or 0."
)


def main() -> None:
    order = json.loads(sys.argv[1])
    _end_with_the_server(order["pid"])
    with contextlib.suppress(OSError):  # If the container runs out of memory, take us first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE_BYTES, LARGEST_FILE_BYTES))
    with tempfile.TemporaryFile() as file:
        make = _sample_cpu if order["kind"] == "cpu" else _draw_memory
        summary = make(order, file.fileno())
        content = file.read()
    if order.get("format") == "flamegraph":  # py-spy heads it with its own command line.
        title = b">gcs_server, pid %d: CPU for %d s<" % (order["pid"], order["seconds"])
        content = re.sub(rb">[^<>]*py-spy record [^<]*<", title, content, count=1)
    packed = zlib.compress(content)
    if len(packed) > LARGEST_REPLY_BYTES:
        sys.exit(_TOO_LARGE)
    document = json.dumps({"pid": order["pid"], "seconds": order["seconds"], **summary})
    sys.stdout.buffer.write(ProfileReply(json=document, file=packed).SerializeToString())


def _end_with_the_server(pid: int) -> None:
    """Together with py-spy or memray, which are in our process group."""
    signal.signal(signal.SIGUSR1, lambda *_: os.killpg(os.getpid(), signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGUSR1, 0, 0, 0)
    if os.getppid() != pid:
        sys.exit("The server has ended.")


def _run(command: list[str], *descriptors: int) -> tuple[int, str]:
    """The exit code, and all that the command printed as one line."""
    ended = subprocess.run(
        command, pass_fds=descriptors, capture_output=True, errors="replace", check=False
    )
    return ended.returncode, " ".join((ended.stdout + ended.stderr).split())


def _sample_cpu(order: dict[str, Any], output_fd: int) -> dict[str, Any]:
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    if (py_spy := shutil.which("py-spy", path=os.pathsep.join(folders))) is None:
        sys.exit("py-spy is not installed beside the server.")
    command = [
        *(py_spy, "record", f"--pid={order['pid']}", f"--output=/proc/self/fd/{output_fd}"),
        *(f"--duration={order['seconds']}", f"--rate={order['rate']}"),
        f"--format={order['format']}",
        # Native stacks can only be read from a paused process.
        "--native" if order["native"] else "--nonblocking",
    ]
    code, said = _run(command, output_fd)
    if re.search("permission denied|operation not permitted", said, re.IGNORECASE):
        sys.exit(_HOW_TO_GRANT_PTRACE)
    if "No stack counts found" in said:
        sys.exit("The server was idle in every sample. Profile it while it works, or for longer.")
    if code == -signal.SIGXFSZ:
        sys.exit(_TOO_LARGE)
    if code or not (samples := re.search(r"Samples: (\d+)", said)):
        sys.exit(f"py-spy failed: {said[-500:]}")
    return {"samples": int(samples[1]), "rate": order["rate"]}


def _draw_memory(order: dict[str, Any], output_fd: int) -> dict[str, Any]:
    import memray

    capture = f"/proc/self/fd/{order['capture_fd']}"
    command = [
        *(sys.executable, "-m", "memray", "flamegraph", "--no-web", "--force"),
        *(f"--output=/proc/self/fd/{output_fd}", capture),
        *["--leaks"] * order["leaks"],
    ]
    code, said = _run(command, order["capture_fd"], output_fd)
    if code:
        sys.exit(f"memray failed with code {code}: {said[-500:]}")
    sizes: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    with memray.FileReader(capture) as reader:
        for record in (
            reader.get_leaked_allocation_records()
            if order["leaks"]
            else reader.get_high_watermark_allocation_records()
        ):
            site = _site(record.stack_trace())
            sizes[site] += record.size
            counts[site] += record.n_allocations
    return {
        **{name: order[name] for name in ("leaks", "from_start", "cut_short")},
        "bytes": sizes.total(),
        "sites": [
            {"site": site, "bytes": size, "allocations": counts[site]}
            for site, size in sizes.most_common(_SITES)
        ],
    }


def _site(stack: Iterable[tuple[str, str, int]]) -> str:
    """The innermost line of ours."""
    fallback = "(gRPC's own threads)"
    for function, file, line in stack:
        if file.startswith("<frozen importlib"):
            return "(imports)"
        if file.startswith(f"{_PACKAGE}/"):
            return f"{Path(file).relative_to(_PACKAGE.parent)}:{line} {function}"
        fallback = "(other Python code)"
    return fallback


if __name__ == "__main__":
    main()

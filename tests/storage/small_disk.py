"""A disk that something else fills: a small tmpfs, in a mount namespace of the test's own."""

import contextlib
import os
import shutil
import threading

import pytest

from tests.real_ray.harness import RemotePython, Sandbox


@contextlib.contextmanager
def small_disk(size):
    """Yields a Python process that sees the disk, a folder beside it, and the disk."""
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    with Sandbox() as sandbox:
        disk = sandbox.home / "disk"
        disk.mkdir()
        mount = f'mount -t tmpfs -o size={size} tmpfs {disk} && exec "$@"'
        launcher = ["unshare", *as_root, "--mount", "sh", "-c", mount, "sh"]
        if not shutil.which("unshare") or sandbox.run(*launcher, "true", check=False).returncode:
            pytest.skip("needs a private mount namespace, and `unshare` cannot make one here")
        with RemotePython(sandbox, launcher) as python:
            yield python, sandbox.home, disk


def fill(disk):
    with open(disk / "spilled", "ab", buffering=0) as file, contextlib.suppress(OSError):
        while True:
            file.write(bytes(64 << 10))


@contextlib.contextmanager
def kept_full(disk):
    """As by object spilling, which takes whatever is freed."""
    stop = threading.Event()

    def keep_filling():
        while not stop.wait(0.02):
            fill(disk)

    fill(disk)
    filler = threading.Thread(target=keep_filling)
    filler.start()
    try:
        yield
    finally:
        stop.set()
        filler.join()

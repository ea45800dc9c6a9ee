import os
import shutil

from tests.real_ray.harness.remote_python import RemotePython


def isolated_python(sandbox):
    """A `RemotePython` that sees only its own descendants, so that it may run `ray stop`.

    Skips the test where the machine forbids that. Pids over there mean nothing over here.
    """
    as_root = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    unshare = ["unshare", *as_root, "--pid", "--fork", "--kill-child", "--mount-proc"]
    if not shutil.which("unshare") or sandbox.run(*unshare, "true", check=False).returncode != 0:
        import pytest  # Here, since every driver imports this module.

        pytest.skip("needs a private PID namespace, and `unshare` cannot make one here")
    # The shell is process 1, and reaps the daemons that `ray start` leaves to it.
    return RemotePython(sandbox, launcher=[*unshare, "sh", "-c", '"$@"; exit $?', "sh"])

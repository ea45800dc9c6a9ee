"""Runs a test's functions in another Python process.

Ray never runs inside pytest: it keeps its token and settings for the life of the process, and ends
the process when it loses the GCS.
"""

import os
import pickle
import socket
import sys
import traceback
from multiprocessing.connection import Connection
from types import SimpleNamespace

from ray import cloudpickle

_kept = SimpleNamespace()


def kept():
    """A namespace that lasts from call to call in a `RemotePython`, for handles and the like."""
    return _kept


class RemotePython:
    def __init__(self, sandbox, launcher=()):
        ours, theirs = socket.socketpair()
        with theirs:
            program = f"from {__name__} import serve; serve({theirs.fileno()})"
            self.process = sandbox.start(
                *launcher, sys.executable, "-c", program, pass_fds=[theirs.fileno()]
            )
        self._connection = Connection(ours.detach())

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    @property
    def output(self):
        """Everything that the process has printed."""
        return self.process.output.read_text()

    @property
    def is_usable(self):
        return not self._connection.closed

    def call(self, function, *args, timeout_s=120, **kwargs):
        """Return `function(*args, **kwargs)`, run over there. Closures and lambdas work too."""
        self._connection.send_bytes(cloudpickle.dumps((function, args, kwargs)))
        try:
            if not self._connection.poll(timeout_s):
                raise TimeoutError(f"no answer in {timeout_s} s")
            failure, result = pickle.loads(self._connection.recv_bytes())
        except (TimeoutError, EOFError, ConnectionError) as error:
            self.kill()
            failure = f"The process is lost: {error!r}"
        if failure:
            raise AssertionError(f"{failure}\nIts last output:\n{self.output[-3000:]}")
        return result

    def close(self):
        """Let the process end as a finished program does."""
        self._connection.close()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.close()


def serve(fd):
    os.set_inheritable(fd, False)  # Otherwise Ray's processes would hide our death.
    connection = Connection(fd)
    while True:
        try:
            request = connection.recv_bytes()
        except EOFError:
            return
        try:
            function, args, kwargs = pickle.loads(request)
            reply = cloudpickle.dumps((None, function(*args, **kwargs)))
        except BaseException:  # pytest's own failures do not derive from Exception.
            reply = pickle.dumps((traceback.format_exc(), None))
        connection.send_bytes(reply)


def in_driver(*methods):
    """Run a test inside the `driver` fixture, and prove that our server served `methods`."""

    def decorate(body):
        def test(cluster, driver):
            with cluster.serving(*methods):
                driver.call(body)

        # Not functools.wraps: pytest would read the body's signature and pass no fixtures.
        test.__name__, test.__doc__ = body.__name__, body.__doc__
        return test

    return decorate

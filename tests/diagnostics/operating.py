"""Runs the operator's commands against a test's server, and gives it work."""

import contextlib
import json
import os
import pickle
import socket
import subprocess
import sys
import threading

from click.testing import CliRunner

from gcs.cli.main import main

HOSTILE = "<img src=x onerror=alert(1)>[bold red]\x1b[2J:fire:"

# From click 8.2 on they always are.
_STREAMS_APART = {"mix_stderr": False} if hasattr(CliRunner(), "mix_stderr") else {}


class Operator:
    def __init__(self, server, **environment):
        self.server = server
        self.environment = {
            **{name: None for name in os.environ if name.startswith("RAY_")},
            "HOME": str(server.folder),
            "RAY_AUTH_TOKEN": server.token,
            **environment,
        }

    def run(self, *words):
        words = [*map(str, words), "--address", self.server.address]
        return CliRunner(**_STREAMS_APART).invoke(
            main, words, env=self.environment, catch_exceptions=False
        )

    def text(self, *words):
        """The output, with each run of spaces as one."""
        result = self.run(*words)
        assert result.exit_code == 0, result.output
        return "\n".join(" ".join(line.split()) for line in result.stdout.split("\n"))

    def json(self, *words):
        result = self.run(*words, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def error(self, *words):
        """The last line of a command that must fail and print no result."""
        result = self.run(*words)
        assert result.exit_code != 0, result.output
        assert result.stdout == ""
        return result.stderr.splitlines()[-1]

    @contextlib.contextmanager
    def process(self, *words, **options):
        environment = self.server.environment | {"TERM": "xterm", "COLUMNS": "100", "LINES": "50"}
        program = "from gcs.cli.main import main; main()"
        command = [
            sys.executable,
            "-c",
            program,
            *map(str, words),
            "--address",
            self.server.address,
        ]
        with subprocess.Popen(command, env=environment, **options) as process:
            try:
                yield process
            finally:
                process.kill()


def export_function(client, job_id, name, size):
    """As Ray's function manager does."""
    function_id = os.urandom(28)
    row = {"job_id": job_id, "function_id": function_id, "function_name": name}
    key = b"RemoteFunction:" + job_id.hex().encode() + b":" + function_id
    value = pickle.dumps(row | {"function": bytes(size)})
    client.call("InternalKVPut", namespace=b"fun", key=key, value=value)


def add_actor(members, job_id, name="", *, create=True, class_name="Model", **fields):
    """A detached actor. The peer grants no worker, so it stays pending."""
    actor_id = os.urandom(12) + job_id
    spec = {
        "type": "ACTOR_CREATION_TASK",
        "job_id": job_id,
        "caller_address": members.address(os.urandom(28)),
        "function_descriptor": {"python_function_descriptor": {"class_name": class_name}},
        "actor_creation_task_spec": {"actor_id": actor_id, "name": name, "is_detached": True},
        **fields,
    }
    members.client.call("RegisterActor", task_spec=spec)
    return actor_id, members.client.start("CreateActor", task_spec=spec) if create else None


def add_group(members, job_id, name, *bundles):
    group_id = os.urandom(14) + job_id
    spec = {
        "placement_group_id": group_id,
        "name": name,
        "creator_job_id": job_id,
        "creator_actor_dead": True,
        "bundles": [{"unit_resources": each} for each in bundles],
    }
    members.client.call("CreatePlacementGroup", placement_group_spec=spec)
    return group_id


@contextlib.contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.wait(0.001):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def with_python_first(server, program):
    """Make the server's process run `program` before anything of ours."""
    folder = server.folder / "site"
    folder.mkdir()
    body = "".join(f"    {line}\n" for line in program.splitlines())
    guard = "import sys\nif 'gcs.server' in sys.orig_argv:\n"
    (folder / "sitecustomize.py").write_text(guard + body)
    server.environment["PYTHONPATH"] += os.pathsep + str(folder)
    return server


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]

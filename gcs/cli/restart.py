"""`gcs restart`: move a running cluster to the code that is installed now."""

import contextlib
import os
import signal
import time

import click

from gcs.base.json_types import Json
from gcs.base.trial import TIMEOUT_SECONDS, Trial
from gcs.cli.remote import Remote, RemoteError, address_option, json_option, print_json, printable

_RETURN_SECONDS = 120
_POLL_SECONDS = 0.05


@click.command("restart")
@address_option
@json_option
def command(address: str | None, as_json: bool) -> None:
    """Restart the server on the code that is installed now.

    That code is tried first, and if it would not start, nothing changes. The cluster carries on.
    """
    server = Remote(address)
    before = server.ask("GetStatus")
    try:
        server.ask("Restart", timeout=TIMEOUT_SECONDS + 30)
    except RemoteError as error:
        if not error.is_older_release:
            raise
        _restart_from_outside(before)
    started = time.monotonic()
    after = _await_successor(server.address, before["pid"])
    seconds = time.monotonic() - started
    if as_json:
        print_json({"pid": after["pid"], "version": after["version"], "seconds": seconds})
    else:
        click.echo(
            f"lean-gcs {after['version']} serves as process {after['pid']}, after {seconds:.1f} s."
        )


def _restart_from_outside(status: Json) -> None:
    """Release 0.1 cannot be asked. But it survives being killed, and its supervisor then starts
    whatever is installed."""
    pid, folder = status["pid"], f"/proc/{status['pid']}"
    try:
        process = os.pidfd_open(pid)
        store = os.stat(status["store"]["path"])
        with open(f"{folder}/environ", "rb") as file:
            is_supervised = b"LEAN_GCS_SUPERVISOR_PID=" in file.read()
        is_it = any(
            _is_open_as(store, f"{folder}/fd/{each}") for each in os.listdir(f"{folder}/fd")
        )
    except OSError:
        is_it = False
    if not is_it:
        raise click.ClickException(
            "This server is too old to restart itself. Run `gcs restart` on the head, as the user "
            "that runs Ray."
        )
    if not is_supervised:
        raise click.ClickException("No supervisor would start this server again.")
    trial, deadline = Trial(pid, {}), time.monotonic() + TIMEOUT_SECONDS
    while trial.is_running and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    if problem := trial.end():
        raise click.ClickException(printable(problem))
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(process, signal.SIGKILL)


def _is_open_as(store: os.stat_result, descriptor_path: str) -> bool:
    with contextlib.suppress(FileNotFoundError):  # A connection has closed.
        return os.path.samestat(store, os.stat(descriptor_path))
    return False


def _await_successor(address: str, old_pid: int) -> Json:
    deadline = time.monotonic() + _RETURN_SECONDS
    while time.monotonic() < deadline:
        time.sleep(2 * _POLL_SECONDS)
        try:
            # A channel that has failed would wait a second or more before it tries again.
            with contextlib.closing(Remote(address)) as server:
                if (status := server.ask("GetStatus", timeout=10))["pid"] != old_pid:
                    return status
        except RemoteError as error:
            if not error.is_unreachable:
                raise
    raise click.ClickException(
        f"No server has come back at {address} in {_RETURN_SECONDS} s. See gcs_server.err."
    )

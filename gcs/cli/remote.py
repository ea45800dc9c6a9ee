"""What the commands that ask a running server have in common."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import Any

import click

from gcs.base.errors import StartupError
from gcs.cli.discovery import INSPECT_HINT, find_address

address_option = click.option(
    "--address",
    metavar="HOST:PORT",
    help="The GCS. By default RAY_ADDRESS, or else the cluster on this machine.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the data as JSON.")


class RemoteError(click.ClickException):
    def __init__(self, code: str, details: str, line: str) -> None:
        super().__init__(printable(line))
        self.is_unreachable = code in ("UNAVAILABLE", "DEADLINE_EXCEEDED")
        self.is_older_release = code == "UNIMPLEMENTED" and details.startswith("lean-gcs")


class Remote:
    """A server's admin service. Whatever goes wrong is a `ClickException` of one line."""

    def __init__(self, address: str | None) -> None:
        self.address = find_address(address, os.environ)
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        from gcs.admin_client import AdminClient  # Loads gRPC, which `--help` does not need.

        try:
            self._client = AdminClient(self.address)
        except StartupError as error:
            raise click.ClickException(str(error)) from None

    def close(self) -> None:
        self._client.close()

    def ask(self, method: str, /, *, timeout: float = 30, **arguments: Any) -> dict[str, Any]:
        with self._explaining_failure(method, timeout):
            return self._client.call(method, arguments, timeout)

    def ask_for_bytes(self, method: str, /, *, timeout: float = 30, **arguments: Any) -> bytes:
        with self._explaining_failure(method, timeout):
            return self._client.call_for_bytes(method, arguments, timeout)

    @contextlib.contextmanager
    def _explaining_failure(self, method: str, timeout: float) -> Iterator[None]:
        import grpc

        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code().name, error.details() or ""
            raise RemoteError(
                code, details, self._explain(code, details, method, timeout)
            ) from None

    def _explain(self, code: str, details: str, method: str, timeout: float) -> str:
        server = f"The server at {self.address}"
        match code:
            case "UNAUTHENTICATED" if self._client.missing_token:
                return f"{server} wants a token. {self._client.missing_token}"
            case "UNAUTHENTICATED" if details.startswith("InvalidAuthToken"):
                return (
                    f"{server} refused the token. Put the cluster's own in RAY_AUTH_TOKEN, "
                    "RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token."
                )
            case "UNIMPLEMENTED" if details.startswith("lean-gcs"):
                return f"{server} runs a release of lean-gcs that has no {method}."
            case "UNIMPLEMENTED":
                return (
                    f"{server} is not lean-gcs. If it is Ray's own, start the head with "
                    "`gcs run`, or after `gcs install`."
                )
            case "UNAVAILABLE" if details.startswith(("REDIS_BUFFER", "It holds", "MAX_")):
                return f"{server} cannot take this now. {details}"
            case "UNAVAILABLE":
                return (
                    f"Cannot reach a server at {self.address} "
                    f"({details.rpartition(': ')[2].rstrip('.')}). "
                    "Check the address, and that RAY_USE_TLS matches the cluster. "
                    f"{INSPECT_HINT}"
                )
            case "DEADLINE_EXCEEDED":
                return f"{server} did not answer in {timeout:g} s."
        return details or f"{server} answered {code}."


def inherited(ctx: click.Context, address: str | None, as_json: bool) -> tuple[Remote, bool]:
    """For a subcommand of a command that takes the same two options itself."""
    above = ctx.parent.params if ctx.parent else {}
    return Remote(address or above.get("address")), as_json or bool(above.get("as_json"))


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


def printable(text: str) -> str:
    """Spell out what a terminal would obey, such as an escape sequence in an actor's name."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

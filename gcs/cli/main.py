"""The `gcs` command."""

from importlib import import_module

import click

from gcs import __version__
from gcs.releases.profiles import SUPPORTED_RANGE

# Imported on use, so that no command pays for another's gRPC or profiler imports.
COMMANDS = {
    "run": "gcs.cli.run:command",
    "serve": "gcs.cli.serve:command",
    "install": "gcs.cli.install:install_command",
    "uninstall": "gcs.cli.install:uninstall_command",
    "doctor": "gcs.cli.doctor:command",
    "status": "gcs.cli.status:command",
    "memory": "gcs.cli.memory:command",
    "why": "gcs.cli.why:command",
    "list": "gcs.cli.inventory:list_command",
    "remove": "gcs.cli.inventory:remove_command",
    "evict": "gcs.cli.evict:command",
    "quota": "gcs.cli.quota:command",
    "settings": "gcs.cli.settings:command",
    "restart": "gcs.cli.restart:command",
    "leader": "gcs.cli.leader:leader_command",
    "failover": "gcs.cli.leader:failover_command",
    "inspect": "gcs.cli.inspect:command",
    "profile": "gcs.cli.profile:command",
    "rebalance": "gcs.cli.rebalance:command",
    "backup": "gcs.cli.backup:command",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, attribute = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(module), attribute)
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message=f"lean-gcs %(version)s, for Ray {SUPPORTED_RANGE}")
def main() -> None:
    """A lean, crash-safe replacement for Ray's gcs_server."""

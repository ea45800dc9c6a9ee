"""`gcs serve`: the server alone."""

import os

import click

from gcs.base.errors import StartupError
from gcs.cli import launch
from gcs.releases import profiles
from gcs.settings.definition import DEFINITIONS, Setting
from gcs.settings.loading import CONFIG_VARIABLE, PREFIX, parse_setting


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _whole_version(text: str) -> str:
    """Ray's health check compares the patch too."""
    version = text.strip().lower().removeprefix("v")
    if not profiles.find_profile(version):
        raise click.ClickException(profiles.unsupported_message(version))
    series = profiles.series_of(version)
    return f"{series}.0" if version in (series, f"{series}.x", f"{series}.*") else version


def _option(name: str, setting: Setting) -> click.Option:
    default = f" [default: {setting.describe_default()}]" if setting.default else ""
    return click.Option([_flag(name)], metavar=setting.kind.upper(), help=setting.help + default)


@click.command("serve", params=[_option(*item) for item in DEFINITIONS.items()])
@click.option("--config", metavar="FILE", help="A TOML file of settings.")
@click.option("--port", type=click.IntRange(0, 65535), default=6379, show_default=True)
@click.option(
    "--node-ip-address",
    default="127.0.0.1",
    show_default=True,
    help="With any but a loopback address, the server listens on all interfaces.",
)
@click.option(
    "--ray-version",
    metavar="X.Y[.Z]",
    help=f"The Ray release to serve, from {profiles.SUPPORTED_RANGE}. Default: the newest.",
)
@click.argument("ray_flags", nargs=-1, type=click.UNPROCESSED, metavar="[-- RAY_FLAGS]")
def command(
    config: str | None,
    port: int,
    node_ip_address: str,
    ray_version: str | None,
    ray_flags: tuple[str, ...],
    **settings: str | None,
) -> None:
    """Run the server alone, under its supervisor.

    It needs --storage-path, or Ray's --session-dir after `--`. Each setting is also the variable
    GCS_SERVER_<NAME> and a key of the TOML file. A flag beats a variable, which beats the file.
    """
    for name, text in settings.items():
        if text is not None:
            try:
                parse_setting(name, text, _flag(name))
            except StartupError as error:
                raise click.ClickException(str(error)) from None
            os.environ[PREFIX + name.upper()] = text
    if ray_version:
        os.environ[profiles.VERSION_VARIABLE] = _whole_version(ray_version)
    if config:
        os.environ[CONFIG_VARIABLE] = config
    launch.main([f"--gcs_server_port={port}", f"--node-ip-address={node_ip_address}", *ray_flags])

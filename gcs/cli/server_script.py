"""Locates the `gcs_server` script that was installed with this package."""

import os
import sys
import sysconfig
from pathlib import Path

import click

_ENTRY_POINT_MODULE = b"gcs.cli.launch"


def find_server_script() -> Path:
    # PATH is not searched: it may lack our environment, or lead to another one.
    folders = (
        Path(sys.argv[0]).resolve().parent,
        Path(sysconfig.get_path("scripts")),
        Path(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))),
    )
    for folder in folders:
        script = folder / "gcs_server"
        if is_server_script(script) and os.access(script, os.X_OK):
            return script
    raise click.ClickException(f"No gcs_server script in {folders[0]}. Reinstall lean-gcs.")


def is_server_script(path: Path) -> bool:
    """Whether `path` is, or links to, the `gcs_server` of any installation of lean-gcs."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError:
        return False
    return start.startswith(b"#!") and _ENTRY_POINT_MODULE in start

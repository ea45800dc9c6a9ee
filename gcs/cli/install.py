"""`gcs install` and `gcs uninstall`: swap the server binary in an installed Ray.

Only directory entries change, never a file's content: installers such as uv and conda link Ray's
files to a cache that other environments share. Each step is an atomic rename, so Ray has a working
server wherever we are interrupted, and both commands decide from the files that they find.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gcs.cli.ray_package import SERVER_PATH_IN_PACKAGE, RayPackage
from gcs.cli.server_script import find_server_script, is_server_script
from gcs.cli.users_ray import find_ray, ray_dir_option
from gcs.releases import profiles


class ServerSlot:
    """The path from which a Ray package launches its server."""

    def __init__(self, package: RayPackage) -> None:
        self.path = Path(package.directory, SERVER_PATH_IN_PACKAGE)
        self.original = self.path.with_name("gcs_server.ray-original")
        self._staged = self.path.with_name("gcs_server.staged")

    def holds_rays_binary(self) -> bool:
        return self.path.exists() and not is_server_script(self.path)

    def install(self, script: Path) -> None:
        if self.holds_rays_binary():
            # Any original that is already there dates from before an upgrade of Ray.
            self._keep_original()
        self._staged.symlink_to(script)
        self._staged.replace(self.path)

    def uninstall(self) -> bool:
        """Returns whether Ray's binary had to be put back."""
        if self.holds_rays_binary():
            self.original.unlink(missing_ok=True)  # Restoring it could undo an upgrade of Ray.
            return False
        if not self.original.exists():
            raise click.ClickException(f"{self.original} is missing. Reinstall Ray to restore it.")
        self.original.replace(self.path)
        return True

    def _keep_original(self) -> None:
        self.original.unlink(missing_ok=True)
        try:
            os.link(self.path, self._staged, follow_symlinks=False)
        except OSError:  # Not every file system has hard links.
            shutil.copy2(self.path, self._staged, follow_symlinks=False)
        self._staged.replace(self.original)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Keep other installs out, and turn file errors into one line."""
        try:
            folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._staged.unlink(missing_ok=True)  # Left by an interrupted run.
                yield
            finally:
                os.close(folder)
        except OSError as error:
            raise click.ClickException(
                f"Cannot change {self.path}: {error.strerror}. `gcs run` needs no write access."
            ) from error


@click.command("install")
@ray_dir_option
def install_command(ray_dir: str | None) -> None:
    """Make the installed Ray launch this server from now on."""
    package = find_ray(ray_dir)
    if not profiles.find_profile(package.version):
        raise click.ClickException(profiles.unsupported_message(package.version))
    script = find_server_script()
    slot = ServerSlot(package)
    with slot.changing():
        slot.install(script)
    click.echo(f"Ray {package.version} in {package.directory} now launches {script}.")
    click.echo("To go back to Ray's own server: gcs uninstall")


@click.command("uninstall")
@ray_dir_option
def uninstall_command(ray_dir: str | None) -> None:
    """Put Ray's own server back."""
    package = find_ray(ray_dir)
    slot = ServerSlot(package)
    with slot.changing():
        restored = slot.uninstall()
    outcome = "launches its own server again" if restored else "already launches its own server"
    click.echo(f"Ray {package.version} in {package.directory} {outcome}.")

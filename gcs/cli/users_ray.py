"""Finds the Ray that the user's shell runs, when lean-gcs has an environment of its own."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click

from gcs.cli.ray_package import RayPackage

# For any Python that Ray runs on. A folder named `ray` in the working directory does not count.
_PRINT_ORIGIN = """
import importlib.util, sys
sys.path = [entry for entry in sys.path if entry]
print(importlib.util.find_spec("ray").origin)
"""
_TIMEOUT_SECONDS = 30


def find_users_ray() -> RayPackage | None:
    for python in _interpreters():
        try:
            answer = subprocess.run(
                [*python, "-c", _PRINT_ORIGIN],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=True,
            )
        except (OSError, subprocess.SubprocessError):
            continue
        origin = os.fsdecode(answer.stdout.strip().rpartition(b"\n")[2])
        if os.path.isabs(origin) and (package := RayPackage.at(os.path.dirname(origin))):
            return package
    return None


def _interpreters() -> Iterator[list[str]]:
    """That of the `ray` command comes first, since it is what starts a head."""
    if command := shutil.which("ray"):
        script = Path(command).resolve()
        with script.open("rb") as file:
            first_line = os.fsdecode(file.readline(4096))
        if first_line.startswith("#!") and "python" in first_line:
            yield first_line[2:].split()
        # It is a shell script in pyenv's shims, and where its Python's path has a space.
        yield [str(script.with_name("python"))]
    yield ["python"]
    yield ["python3"]


def find_ray(ray_dir: str | None, *, prefer_users: bool = False) -> RayPackage:
    """The one beside lean-gcs comes first, unless the one on PATH is preferred."""
    if ray_dir is None:
        ways = (RayPackage.importable, find_users_ray)
        package = next(filter(None, (way() for way in ways[:: -1 if prefer_users else 1])), None)
        problem = (
            "Found no Ray, neither beside lean-gcs nor through `ray` or `python` on PATH. "
            "Activate Ray's environment, or name its folder with --ray-dir."
        )
    else:
        package = RayPackage.at(os.path.abspath(ray_dir))
        problem = f"{ray_dir} is not the folder of a Ray package, such as site-packages/ray."
    if package is None:
        raise click.ClickException(problem)
    return package


ray_dir_option = click.option(
    "--ray-dir",
    type=click.Path(exists=True, file_okay=False),
    help="The folder of the `ray` package. Default: the one on PATH or beside lean-gcs.",
)

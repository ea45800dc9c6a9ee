"""Installed outside the checkout, the package runs the example."""

import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from gcs import __version__
from tests.real_ray.harness import REPOSITORY

# Nothing is downloaded: the build tools and dependencies are those of this environment.
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")


def copy_sources(destination):
    """The working tree as it is now, without what git would ignore."""
    ignored = [line.rstrip("/") for line in (REPOSITORY / ".gitignore").read_text().split()]

    def skipped(folder, names):
        environments = [name for name in names if Path(folder, name, "pyvenv.cfg").exists()]
        return {*shutil.ignore_patterns(".git", *ignored)(folder, names), *environments}

    return shutil.copytree(REPOSITORY, destination, ignore=skipped)


def as_wheel(sandbox, sources):
    # By way of the source distribution, so that a file missing from either is noticed.
    sandbox.run(sys.executable, "-m", "build", "--no-isolation", "-o", "dist", sources)
    [wheel] = (sandbox.home / "dist").glob("*.whl")
    return wheel


def as_git_url(sandbox, sources):
    git = ("git", "-C", sources, "-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--message=Snapshot"]):
        sandbox.run(*git, *step)
    return f"git+{sources.as_uri()}"


@pytest.mark.slow  # `make test-install` covers both in CI.
@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installation_runs_the_example(sandbox, package):
    for name in ["PYTHONPATH", *(name for name in sandbox.environment if name.startswith("GIT_"))]:
        del sandbox.environment[name]
    sources = copy_sources(sandbox.home / "sources")
    environment = sandbox.home / "venv"
    venv.create(environment, symlinks=True)
    [site_packages] = environment.glob("lib/python*/site-packages")
    # Python does not read the .pth files of a folder added this way, so our checkout stays hidden.
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = environment / "bin/python"
    assert sandbox.run(python, "-c", "import gcs", check=False).returncode == 1

    requirement = package(sandbox, sources)
    sandbox.run(python, "-m", "pip", "install", "--ignore-installed", *OFFLINE, requirement)
    shutil.move(sources / "examples", sandbox.home)
    shutil.rmtree(sources)

    output = sandbox.run(environment / "bin/gcs", "run", "--", python, "examples/demo.py").stdout
    assert "2 actors in it added up 24 words, 10 distinct." in output
    assert f"Served by lean-gcs {__version__}" in output
    for method in ("RegisterNode", "CreateActor", "CreatePlacementGroup"):
        assert re.search(rf"^ *[1-9]\d*  {method}$", output, re.MULTILINE), output
    launcher = 'echo "$LEAN_GCS_EXECUTABLE"'
    used = sandbox.run(environment / "bin/gcs", "run", "--", "sh", "-c", launcher).stdout
    assert used.strip() == str(environment / "bin/gcs_server")

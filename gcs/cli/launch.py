"""The `gcs_server` command: what Ray executes in place of its own binary.

It is on the path of every cluster start, so it imports neither click nor the server.
"""

import os
import sys

from gcs.cli.ray_package import RAY_DIR_VARIABLE, RayPackage
from gcs.releases import profiles
from gcs.server import supervisor


def main(argv: list[str] | None = None) -> None:
    """Replace this process with a supervisor that runs the server with the flags in `argv`."""
    flags = sys.argv[1:] if argv is None else argv
    version = (
        _launching_ray_version(supervisor.flag_value(flags, "ray_commit"))
        or os.environ.get(profiles.VERSION_VARIABLE)
        or profiles.NEWEST_VERSION
    )
    problem = _redirect_output(flags)
    if not problem and not profiles.find_profile(version):
        problem = profiles.unsupported_message(version)
    if problem:
        supervisor.log_error(problem)
        supervisor.release_waiting_launcher(flags)
        sys.exit(1)

    environment = os.environ | {profiles.VERSION_VARIABLE: version}
    if "LD_PRELOAD" in environment:
        # Ray's jemalloc would add megabytes to a process that allocates next to nothing.
        environment[supervisor.SAVED_PRELOAD_VARIABLE] = environment.pop("LD_PRELOAD")
    sys.stdout.flush()
    sys.stderr.flush()
    # A fresh interpreter without `site` sheds whatever this one has imported.
    command = [sys.executable, "-I", "-S", supervisor.__file__, *flags]
    os.execve(sys.executable, command, environment)


def _redirect_output(flags: list[str]) -> str | None:
    """Point fds 1 and 2 at Ray's log files. Returns what went wrong, if anything."""
    # stderr comes first, so that a failure to open stdout is logged where Ray looks for it.
    for name, target in (("stderr_filepath", 2), ("stdout_filepath", 1)):
        if not (path := supervisor.flag_value(flags, name)):
            continue
        try:
            opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        except OSError as error:
            return f"Cannot open --{name}={path}: {error.strerror}."
        os.dup2(opened, target)
        os.close(opened)
    return None


def _launching_ray_version(commit: str | None) -> str | None:
    """Ray tells us only its commit. None means that no Ray launched us."""
    if package := RayPackage.containing(sys.argv[0]):
        return package.version
    if not commit:
        return None
    if commit == profiles.NEWEST_COMMIT:
        return profiles.NEWEST_VERSION
    hinted_directory = os.environ.get(RAY_DIR_VARIABLE)
    package = RayPackage.at(hinted_directory) if hinted_directory else RayPackage.importable()
    if package and package.commit == commit:
        return package.version
    return f"of an unknown version (commit {commit})"

"""`gcs run`: run a command so that any Ray it starts launches our server."""

import contextlib
import os
import signal
import sys

import click

from gcs.base.errors import StartupError
from gcs.cli import run_hook
from gcs.cli.server_script import find_server_script
from gcs.settings.loading import read_given
from gcs.settings.mistakes import find_mistakes

HOOK_DIRECTORY = os.path.dirname(run_hook.__file__)


def hooked_environment() -> dict[str, str]:
    """This environment, with every Python process in it loading `run_hook/sitecustomize.py`."""
    inherited = os.environ.get("PYTHONPATH")
    entries = inherited.split(os.pathsep) if inherited else []
    python_path = [HOOK_DIRECTORY, *(entry for entry in entries if entry != HOOK_DIRECTORY)]
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(python_path),
        "LEAN_GCS_EXECUTABLE": str(find_server_script()),
    }


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="-- COMMAND [ARG]...", nargs=-1, required=True)
def command(words: tuple[str, ...]) -> None:
    """Run a command so that Ray launches this server.

    Works for any process that the command starts, and changes no installed file.

    \b
      gcs run -- python app.py
      gcs run -- ray start --head
    """
    environment = hooked_environment()
    with contextlib.suppress(StartupError):  # If a server starts, it says what stops it.
        for mistake in find_mistakes(os.environ, read_given(os.environ)):
            click.echo(f"Warning: {mistake}", err=True)
    # Python ignores these two, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        # The command takes over this process, so signals and the exit code need no relay.
        os.execvpe(words[0], words, environment)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a command"
        click.echo(f"Error: Cannot run '{words[0]}': {reason}.", err=True)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)  # As a shell would.

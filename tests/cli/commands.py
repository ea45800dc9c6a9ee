import subprocess
import sysconfig
from pathlib import Path

SERVER_SCRIPT = Path(sysconfig.get_path("scripts"), "gcs_server")


def run(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, timeout=60, check=False, **options)


def output_of(*command, **options):
    """The stdout of a command that must succeed with nothing on stderr."""
    result = run(*command, **options)
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.stdout.strip()

import os
import subprocess
import sys

import pytest

from benchmarks import ROOT


@pytest.fixture(scope="session")
def run_module():
    """Runs `python -m MODULE ARGS` from the checkout, with default server settings."""

    def run(module, *arguments, **settings):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("GCS_SERVER_")}
        given = {f"GCS_SERVER_{name}": value for name, value in settings.items()}
        command = [sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.run(
            command, cwd=ROOT, env=inherited | given, capture_output=True, text=True, check=False
        )

    return run

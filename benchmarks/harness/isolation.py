"""Gives each run a fresh process, home folder and token, and keeps Ray on loopback."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import ROOT
from benchmarks.harness.spec import RunSpec
from benchmarks.results import Run

_STDERR = 2

# Inherited, these would point a run at someone's cluster, Redis or credentials.
_FOREIGN_PREFIXES = (
    "RAY_ADDRESS",
    "RAY_AUTH_",
    "RAY_REDIS_",
    "RAY_USE_TLS",
    "RAY_gcs_storage",
    "RAY_external_storage_namespace",
)


def run_isolated(spec: RunSpec) -> Run:
    # Not under TMPDIR, which may be long: Ray's socket paths must fit in 107 bytes.
    with tempfile.TemporaryDirectory(
        prefix="bench", dir="/tmp", ignore_cleanup_errors=True
    ) as name:
        scratch = Path(name)
        (scratch / "spec.json").write_text(spec.model_dump_json())
        # With this file at home, Ray does not ask the cloud metadata addresses where it runs.
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")
        command = [sys.executable, "-m", "benchmarks.run"]
        ended = subprocess.run(
            command, cwd=scratch, env=_environment(scratch), stdout=_STDERR, check=False
        )
        if not (scratch / "run.json").exists():
            error = f"the fleet's process exited with status {ended.returncode}"
            return Run(scenario=spec.scenario, server=spec.server, error=error)
        return Run.model_validate_json((scratch / "run.json").read_text())


def _environment(scratch: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN_PREFIXES)}
    return inherited | {
        "HOME": str(scratch),
        "PYTHONPATH": str(ROOT),
        "RAY_TMPDIR": str(scratch),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Makes 127.0.0.1 the address, on Linux too.
    }

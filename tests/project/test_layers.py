"""The contracts are in pyproject.toml."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.wire.server import REPOSITORY


def lint_imports(tree):
    command = [Path(sysconfig.get_path("scripts"), "lint-imports"), "--no-cache"]
    environment = os.environ | {"PYTHONPATH": str(tree)}
    return subprocess.run(
        command, cwd=tree, env=environment, capture_output=True, text=True, check=False
    )


def test_imports_point_one_way():
    result = lint_imports(REPOSITORY)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_import_the_other_way_is_caught(tmp_path):
    shutil.copytree(REPOSITORY / "gcs", tmp_path / "gcs", ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(REPOSITORY / "pyproject.toml", tmp_path)
    (tmp_path / "gcs/storage/wrong.py").write_text("import gcs.cluster.jobs.jobs")

    result = lint_imports(tmp_path)

    assert result.returncode == 1
    assert "gcs.storage.wrong -> gcs.cluster.jobs.jobs" in result.stdout

import os
import sysconfig

import pytest

from tests.cli.fake_ray import FakeRay


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """Our scripts on PATH, and no trace of an outer `gcs run`."""
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    for name in ("PYTHONPATH", "LEAN_GCS_EXECUTABLE", "LEAN_GCS_RAY_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def fake_ray(tmp_path, monkeypatch):
    """A supported Ray that shadows the real one, so that no test can change the real one."""
    ray = FakeRay(tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(ray.directory.parent))
    return ray

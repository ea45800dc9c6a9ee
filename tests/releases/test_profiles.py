import json
import re
from base64 import b64encode

import pytest

from gcs.base.errors import StartupError
from gcs.releases.profiles import PROFILES, series_of
from gcs.settings.ray_config import load_ray_config
from tests.cli.commands import SERVER_SCRIPT, run
from tests.wire.server import REPOSITORY


def load(version, **config):
    return load_ray_config(b64encode(json.dumps(config).encode()).decode(), {}, version)


def test_make_and_the_manual_name_every_release_and_there_are_ten():
    versions = re.search(r"ALL_RELEASES := (.*)", (REPOSITORY / "Makefile").read_text())[1].split()
    table = re.findall(r"(?m)^\| (\d\S*) \|", (REPOSITORY / "docs/releases.md").read_text())
    assert list(map(series_of, versions)) == list(PROFILES)
    assert table == versions
    assert len(PROFILES) >= 10


@pytest.mark.parametrize(
    ("version", "mode"), [("2.52.0", "disabled"), ("2.60.7", "disabled"), ("2.61.2", "token")]
)
def test_authentication_has_each_releases_default(version, mode):
    assert mode == load(version).AUTH_MODE
    assert load(version, AUTH_MODE="token").AUTH_MODE == "token"


@pytest.mark.parametrize("version", ["2.51.2", "2.62.0", "2.5", "2.610.0", "3.0.0.dev0"])
def test_a_release_outside_the_table_is_refused(version):
    with pytest.raises(StartupError, match=f"2.52 to 2.61, but this is Ray {version}"):
        load(version)
    result = run(SERVER_SCRIPT.with_name("gcs"), "serve", f"--ray-version={version}")
    assert result.returncode == 1
    assert f"2.52 to 2.61, but this is Ray {version}" in result.stderr


def test_what_only_older_releases_have_is_refused_only_there():
    with pytest.raises(StartupError, match="gcs_actor_scheduling_enabled"):
        load("2.53.0", gcs_actor_scheduling_enabled=True)
    assert not load("2.54.0", gcs_actor_scheduling_enabled=True).gcs_actor_scheduling_enabled
    assert load("2.53.0", AUTH_MODE="k8s").reviews_tokens


def test_no_other_module_names_a_release():
    naming = [
        path.name
        for path in (REPOSITORY / "gcs").rglob("*.py")
        if path.parent.name not in ("releases", "protos")
        and re.search(r'"2\.\d\d', path.read_text())
    ]
    assert naming == []

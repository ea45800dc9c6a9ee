import json
import os

import pytest

from benchmarks.harness.redis_server import RedisServer, free_port
from tests.cli.commands import run
from tests.storage import state


@pytest.fixture
def doctor(fake_ray, tmp_path):
    """Returns the findings that are not "ok", by subject."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RAY_", "GCS_SERVER_"))}
    usual = {"HOME": str(tmp_path), "RAY_TMPDIR": str(tmp_path), "RAY_AUTH_TOKEN": "secret"}

    def examine(*options, **variables):
        command = ("gcs", "doctor", "--json", f"--ray-dir={fake_ray.directory}", *options)
        result = run(*command, env=inherited | usual | variables)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == any(each["level"] == "problem" for each in findings)
        assert "secret" not in result.stdout + result.stderr
        assert not any("\n" in each["text"] for each in findings)
        return {each["subject"]: each["text"] for each in findings if each["level"] != "ok"}

    return examine


def test_all_is_well_and_nothing_is_created(doctor, tmp_path):
    assert doctor(GCS_SERVER_STORAGE_PATH=str(tmp_path / "new/store")) == {}
    assert not (tmp_path / "new").exists()
    assert not (tmp_path / "ray").exists()


def test_every_mistake_is_found_in_one_run(doctor, fake_ray, tmp_path):
    fake_ray.pip_install("2.40.0")
    (tmp_path / "ray").write_text("not a folder")
    found = doctor(
        '--system-config={"gcs_storage": "tape"}',
        GCS_SERVER_MEMORY_BUDGET="plenty",
        RAY_AUTH_TOKEN="",
        RAY_REDIS_ADDRESS="no port",
    )
    assert "Install 'ray==2.61.*'" in found.pop("Ray")
    assert "plenty" in found.pop("settings")
    assert "gcs_storage" in found.pop("Ray's settings")
    assert "ray get-auth-token --generate" in found.pop("token")
    assert "choose another folder" in found.pop("store")
    assert "HOST:PORT" in found.pop("Redis")
    assert found == {}


def test_an_older_ray_needs_no_token_and_cannot_resume_from_a_folder(doctor, fake_ray, tmp_path):
    fake_ray.pip_install("2.55.1")
    assert doctor(RAY_AUTH_TOKEN="") == {}
    found = doctor(RAY_gcs_storage_path=str(tmp_path / "volume"))
    assert "set RAY_REDIS_ADDRESS" in found["Ray's settings"]


def test_a_store_in_use_or_of_another_release(doctor, fake_ray, server):
    folder = str(state.store_file(server).parent)
    assert "nother" in doctor(GCS_SERVER_STORAGE_PATH=folder)["store"]
    server.kill()
    assert doctor(GCS_SERVER_STORAGE_PATH=folder) == {}
    fake_ray.pip_install("2.53.0")
    assert "2.61.0, and Ray 2.53.0" in doctor(GCS_SERVER_STORAGE_PATH=folder)["store"]


def test_redis_and_its_permissions(doctor, tmp_path):
    users = (
        "user reader on >secret ~* +@read +@connection +info",
        "user plain on >secret ~* +@read +@write +@connection +info",
    )
    with RedisServer(tmp_path / "redis", *users, password="secret") as redis:

        def as_user(name, password="secret"):
            options = (f"--redis-username={name}", f"--redis-password={password}")
            return doctor(*options, RAY_REDIS_ADDRESS=redis.address).get("Redis")

        assert as_user("default") is None
        assert "invalid username-password" in as_user("default", "wrong")
        assert "HSET" in as_user("reader")
        assert "MULTI" in as_user("plain")
        assert redis.client.keys() == []
    address = f"127.0.0.1:{free_port()}"
    assert f"Cannot use Redis at {address}" in doctor(RAY_REDIS_ADDRESS=address)["Redis"]

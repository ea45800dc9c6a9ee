"""What `gcs_server` does before it becomes the supervisor."""

import pytest

from gcs.releases.profiles import NEWEST_COMMIT
from gcs.server.supervisor import flag_value
from tests.cli.commands import SERVER_SCRIPT, run
from tests.cli.launched import Launched

OTHER_COMMIT = "f" * 40


def assert_refused(launched, *fragments):
    assert launched.exit_code() == 1
    [line] = launched.lines("err")
    assert all(fragment in line for fragment in (" E ", *fragments)), line
    assert launched.lines("lives") == []
    assert launched.port_file.read_text() == f"lean-gcs did not start. {line}"


def link_into(ray):
    ray.server.unlink()
    ray.server.symlink_to(SERVER_SCRIPT)
    return ray.server


@pytest.mark.parametrize(
    ("flags", "value"),
    [
        (["--node_id=a=b"], "a=b"),
        (["--node-id=first", "--other", "--node_id", "last"], "last"),
        (["--node-id="], ""),
        (["--node-id"], None),
        (["--node-identity=a", "node_id=a"], None),
    ],
)
def test_flag_spellings(flags, value):
    assert flag_value(flags, "node_id") == value


@pytest.mark.parametrize("version", ["2.52.0", "2.56.1", "2.61.0", "2.61.3"])
def test_it_runs_through_a_link_in_a_supported_ray(tmp_path, fake_ray, version):
    fake_ray.pip_install(version, OTHER_COMMIT)
    flags = [f"--ray-commit={OTHER_COMMIT}"]
    with Launched(tmp_path, flags=flags, program=link_into(fake_ray)) as launched:
        assert launched.life(1)["flags"] == launched.flags
        assert launched.life(1)["environment"]["LEAN_GCS_RAY_VERSION"] == version


def test_a_link_in_an_unsupported_ray_names_both_versions(tmp_path, fake_ray, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")  # Only the link's place tells which Ray this is.
    fake_ray.pip_install("2.51.2", OTHER_COMMIT)
    flags = [f"--ray-commit={OTHER_COMMIT}"]
    with Launched(tmp_path, flags=flags, program=link_into(fake_ray)) as launched:
        assert_refused(launched, "2.51.2", "2.52 to 2.61")


def test_a_commit_is_looked_up_in_the_installed_ray(tmp_path, fake_ray):
    fake_ray.pip_install("2.62.0", OTHER_COMMIT)
    with Launched(tmp_path, flags=[f"--ray-commit={OTHER_COMMIT}"]) as launched:
        assert_refused(launched, "2.62.0", "2.52 to 2.61")
    with Launched(tmp_path, flags=[f"--ray-commit={NEWEST_COMMIT}"]) as launched:
        assert launched.life(1)["flags"] == launched.flags


def test_a_commit_is_looked_up_in_the_ray_that_gcs_run_names(tmp_path, fake_ray, monkeypatch):
    fake_ray.pip_install("2.61.3", OTHER_COMMIT)
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.setenv("LEAN_GCS_RAY_DIR", str(fake_ray.directory))
    with Launched(tmp_path, flags=[f"--ray-commit={OTHER_COMMIT}"]) as launched:
        assert launched.life(1)["flags"] == launched.flags


def test_an_unknown_commit_is_refused(tmp_path, fake_ray):
    with Launched(tmp_path, flags=[f"--ray-commit={OTHER_COMMIT}"]) as launched:
        assert_refused(launched, OTHER_COMMIT, "2.52 to 2.61")


def test_a_log_file_that_cannot_be_opened_gets_one_line(tmp_path):
    result = run("gcs_server", f"--stderr_filepath={tmp_path}/missing/err")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "missing/err: No such file or directory" in line

import errno
import itertools
import os

import pytest
from click.testing import CliRunner

from gcs.cli.install import install_command, uninstall_command
from tests.cli.commands import SERVER_SCRIPT, output_of, run

BINARY = "binary of Ray 2.61.0"


def assert_installed(ray, binary=BINARY):
    assert ray.server_folder() == ["gcs_server", "gcs_server.ray-original"]
    assert ray.server.readlink() == SERVER_SCRIPT
    assert ray.original.read_text() == binary


def assert_uninstalled(ray, binary=BINARY):
    assert ray.server_folder() == ["gcs_server"]
    assert ray.server.read_text() == binary
    assert os.access(ray.server, os.X_OK)


def assert_refused(result, *fragments):
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert all(fragment in line for fragment in fragments), line


def test_both_commands_are_safe_to_repeat(fake_ray):
    for _ in range(2):
        assert str(fake_ray.directory) in output_of("gcs", "install")
        assert_installed(fake_ray)
    for outcome in ("again", "already"):
        assert outcome in output_of("gcs", "uninstall")
        assert_uninstalled(fake_ray)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_package_cache_is_never_written_to(fake_ray, tmp_path, link):
    cached = fake_ray.server.rename(tmp_path / "cached")
    link(cached, fake_ray.server)
    modified_at = cached.stat().st_mtime_ns

    output_of("gcs", "install")
    assert_installed(fake_ray)
    assert cached.read_text() == BINARY
    output_of("gcs", "uninstall")
    assert_uninstalled(fake_ray)
    assert fake_ray.server.samefile(cached)
    assert cached.stat().st_mtime_ns == modified_at


def test_install_after_an_upgrade_keeps_the_new_binary(fake_ray):
    output_of("gcs", "install")
    fake_ray.pip_install("2.61.1")
    output_of("gcs", "install")
    assert_installed(fake_ray, "binary of Ray 2.61.1")


def test_uninstall_after_an_upgrade_does_not_bring_the_old_binary_back(fake_ray):
    output_of("gcs", "install")
    fake_ray.pip_install("2.62.0")
    output_of("gcs", "uninstall")
    assert_uninstalled(fake_ray, "binary of Ray 2.62.0")


def test_a_link_to_a_deleted_installation_is_not_taken_for_rays_binary(fake_ray, tmp_path):
    fake_ray.server.rename(fake_ray.original)
    fake_ray.server.symlink_to(tmp_path / "deleted-venv/bin/gcs_server")
    output_of("gcs", "install")
    assert_installed(fake_ray)


@pytest.mark.parametrize(
    ("finish", "check"),
    [(install_command, assert_installed), (uninstall_command, assert_uninstalled)],
)
def test_an_interruption_at_any_step_leaves_a_working_ray(fake_ray, monkeypatch, finish, check):
    arguments = ["--ray-dir", str(fake_ray.directory)]

    def interruptible(operation, steps_left):
        def step(*args, **kwargs):
            if next(steps_left) == 0:
                raise KeyboardInterrupt
            return operation(*args, **kwargs)

        return step

    for fatal_step in itertools.count():
        steps_left = itertools.count(fatal_step, -1)
        with monkeypatch.context() as patch:
            for name in ("link", "symlink", "replace", "unlink"):
                patch.setattr(os, name, interruptible(getattr(os, name), steps_left))
            completed = CliRunner().invoke(install_command, arguments).exit_code == 0
        assert fake_ray.server.read_text() in (BINARY, SERVER_SCRIPT.read_text())
        assert CliRunner().invoke(finish, arguments).exit_code == 0
        check(fake_ray)
        CliRunner().invoke(uninstall_command, arguments)
        if completed:
            break
    assert fatal_step >= 4


def fail_with(code):
    def fail(*args, **kwargs):
        raise OSError(code, os.strerror(code))

    return fail


def test_it_works_without_hard_links(fake_ray, monkeypatch):
    monkeypatch.setattr(os, "link", fail_with(errno.EPERM))
    assert CliRunner().invoke(install_command, ["--ray-dir", fake_ray.directory]).exit_code == 0
    assert_installed(fake_ray)
    output_of("gcs", "uninstall")
    assert_uninstalled(fake_ray)


def test_a_read_only_ray_gets_one_line(fake_ray, monkeypatch):
    monkeypatch.setattr(os, "unlink", fail_with(errno.EROFS))
    result = CliRunner().invoke(install_command, ["--ray-dir", fake_ray.directory])
    [line] = result.output.splitlines()
    assert result.exit_code == 1
    assert "Read-only file system" in line
    assert_uninstalled(fake_ray)


@pytest.mark.parametrize("version", ["2.51.2", "2.610.0", "3.0.0.dev0"])
def test_an_unsupported_ray_is_left_alone(fake_ray, version):
    fake_ray.pip_install(version)
    assert_refused(run("gcs", "install"), version, "2.52 to 2.61")
    assert_uninstalled(fake_ray, f"binary of Ray {version}")


def test_uninstall_without_the_original_says_what_to_do(fake_ray):
    output_of("gcs", "install")
    fake_ray.original.unlink()
    assert_refused(run("gcs", "uninstall"), "Reinstall Ray")
    assert fake_ray.server.readlink() == SERVER_SCRIPT


def test_a_folder_that_is_not_ray_is_refused(fake_ray, tmp_path):
    assert_refused(run("gcs", "install", "--ray-dir", tmp_path), "not the folder of a Ray package")

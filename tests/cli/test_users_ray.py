"""How `gcs install` finds a Ray that is not beside it."""

import venv

import pytest

from gcs.cli.users_ray import find_users_ray
from tests.cli.fake_ray import FakeRay


def environment_with_ray(folder):
    venv.create(folder, symlinks=True)
    [site_packages] = folder.glob("lib/python*/site-packages")
    return folder / "bin", str(FakeRay(site_packages).directory)


def add_ray_command(folder, first_line):
    folder.mkdir(exist_ok=True)
    (folder / "ray").write_text(f"{first_line}\nexit 1\n")
    (folder / "ray").chmod(0o755)


@pytest.mark.parametrize("first_line", ["#!{python}", "#!{python} -E", "#!/usr/bin/env {python}"])
def test_the_ray_command_beats_the_python_on_path(tmp_path, monkeypatch, first_line):
    scripts, wanted = environment_with_ray(tmp_path / "wanted")
    other_scripts, _ = environment_with_ray(tmp_path / "other")
    add_ray_command(tmp_path / "local", first_line.format(python=scripts / "python"))
    monkeypatch.setenv("PATH", f"{other_scripts}:{tmp_path / 'local'}")

    assert find_users_ray().directory == wanted


def test_a_shell_wrapper_leads_to_the_python_beside_it(tmp_path, monkeypatch):
    scripts, wanted = environment_with_ray(tmp_path / "with a space")
    add_ray_command(scripts, "#!/bin/sh")
    (tmp_path / "ray").symlink_to(scripts / "ray")
    monkeypatch.setenv("PATH", str(tmp_path))

    assert find_users_ray().directory == wanted


def test_without_the_command_it_asks_python_but_not_the_working_directory(tmp_path, monkeypatch):
    scripts, wanted = environment_with_ray(tmp_path / "wanted")
    monkeypatch.chdir(FakeRay(tmp_path / "checkout").directory.parent)
    monkeypatch.setenv("PATH", str(scripts))

    assert find_users_ray().directory == wanted


def test_a_python_without_ray_gives_nothing(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    assert find_users_ray() is None

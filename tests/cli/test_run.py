import os
import signal
import subprocess
import sys
import venv

import pytest

from tests.cli.commands import SERVER_SCRIPT, output_of, run

GCS_RUN = ("gcs", "run", "--")
PRINT_SERVER = "import ray; print(ray._private.services.start_gcs_server())"


def test_ray_launches_our_server_only_under_gcs_run(fake_ray):
    assert output_of(*GCS_RUN, "python", "-c", PRINT_SERVER) == str(SERVER_SCRIPT)
    assert output_of("python", "-c", PRINT_SERVER) == "Ray's own"


def test_it_reaches_grandchildren_and_may_be_nested(fake_ray):
    shell = ("sh", "-c", f'cd / && python -c "{PRINT_SERVER}"')
    assert output_of(*GCS_RUN, *GCS_RUN, *shell) == str(SERVER_SCRIPT)


def test_it_works_for_an_interpreter_without_lean_gcs(fake_ray, tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    python = tmp_path / "other/bin/python"
    assert output_of(*GCS_RUN, python, "-c", PRINT_SERVER, cwd=tmp_path) == str(SERVER_SCRIPT)


def test_it_finds_the_server_with_our_environment_off_the_path(fake_ray, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    gcs = SERVER_SCRIPT.with_name("gcs")
    assert output_of(gcs, "run", sys.executable, "-c", PRINT_SERVER) == str(SERVER_SCRIPT)


def test_a_process_that_does_not_use_ray_loads_only_the_hook():
    program = "import sys; print(*sys.modules); print(sys.path)"
    plain_modules, plain_path = output_of("python", "-c", program).splitlines()
    modules, path = output_of(*GCS_RUN, "python", "-c", program).splitlines()
    assert set(modules.split()) - set(plain_modules.split()) <= {"sitecustomize", "__future__"}
    assert path == plain_path


def test_an_existing_sitecustomize_still_runs_once(fake_ray):
    (fake_ray.directory.parent / "sitecustomize.py").write_text(
        "import os\nos.environ['RUNS'] = os.environ.get('RUNS', '') + f'{os.getpid()} '"
    )
    # `gcs` itself runs it too, in the same process, so start a new one.
    program = "import os, sitecustomize as s; print(s.os.environ['RUNS'].count(str(os.getpid())))"
    shell = ("sh", "-c", f'RUNS= python -c "{program}; {PRINT_SERVER}"')
    assert output_of(*GCS_RUN, *shell).split() == ["1", str(SERVER_SCRIPT)]


def test_a_broken_sitecustomize_is_reported_and_does_not_disable_the_hook(fake_ray):
    (fake_ray.directory.parent / "sitecustomize.py").write_text("import missing_module")
    result = run(*GCS_RUN, "python", "-c", PRINT_SERVER)
    assert result.stdout.strip() == str(SERVER_SCRIPT)
    assert result.stderr.count("No module named 'missing_module'") == 2  # For `gcs`, and `python`.


def test_arguments_input_and_exit_code_pass_through():
    script = 'cat; printf "%s|" "$@"; exit 7'
    result = run(*GCS_RUN, "sh", "-c", script, "sh", "--help", "--", "two words", input="in|")
    assert (result.returncode, result.stdout) == (7, "in|--help|--|two words|")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGPIPE])
def test_signals_reach_the_command(number):
    command = [*GCS_RUN, "sh", "-c", "echo started; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        process.send_signal(number)
        assert process.wait(30) == -number


@pytest.mark.parametrize(("command", "code"), [("no-such-program", 127), (os.devnull, 126)])
def test_a_command_that_cannot_run_gets_one_line(command, code):
    result = run(*GCS_RUN, command)
    [line] = result.stderr.splitlines()
    assert result.returncode == code
    assert command in line


def test_a_program_may_assign_to_rays_version(fake_ray):
    program = f"import ray; ray.__version__ = '1.13.0'; {PRINT_SERVER}"
    assert output_of(*GCS_RUN, "python", "-c", program) == str(SERVER_SCRIPT)


def test_an_unsupported_ray_is_refused_when_it_starts_a_cluster(fake_ray):
    fake_ray.pip_install("2.51.2")
    result = run(*GCS_RUN, "python", "-c", f"import ray; print('imported'); {PRINT_SERVER}")
    [line] = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "imported\n")
    assert "2.51.2" in line
    assert "2.52 to 2.61" in line

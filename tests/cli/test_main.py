import sys

from gcs import __version__
from gcs.cli.main import COMMANDS
from tests.cli.commands import output_of, run


def test_help_lists_every_command():
    listed = [line.split()[0] for line in output_of("gcs", "--help").splitlines() if line]
    assert listed[listed.index("Commands:") + 1 :] == list(COMMANDS)


def test_version_names_ours_and_rays():
    assert output_of("gcs", "--version") == f"lean-gcs {__version__}, for Ray 2.52 to 2.61"


def test_an_unknown_command_is_a_usage_error():
    result = run("gcs", "frobnicate")
    assert result.returncode == 2
    assert "No such command 'frobnicate'" in result.stderr


def test_the_launchers_import_nothing_heavy():
    program = "import sys, gcs.cli.{}; print(*sys.modules)"
    for module, unwanted in [("launch", {"click"}), ("main, gcs.cli.run, gcs.cli.install", set())]:
        loaded = set(output_of(sys.executable, "-c", program.format(module)).split())
        assert not loaded & {"ray", "grpc", "google.protobuf", "asyncio", *unwanted}

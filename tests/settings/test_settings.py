import base64
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from gcs.base.errors import StartupError
from gcs.base.quantities import parse_duration, parse_size
from gcs.base.system import memory_limit
from gcs.cli import serve
from gcs.settings.definition import DEFINITIONS
from gcs.settings.loading import load_settings
from gcs.settings.ray_config import load_ray_config
from gcs.settings.ray_flags import parse_ray_flags
from gcs.settings.reference import settings_page

FILE = '# Our head node.\nmemory_budget = "256MiB"\nmax_concurrent_calls = 8\npreemption = true\n'


@pytest.fixture
def load_file(tmp_path):
    def load(content):
        path = tmp_path / "gcs.toml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings({"GCS_SERVER_CONFIG": str(path)})

    return load


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("256MiB", 256 << 20),
        ("256Mi", 256 << 20),
        (" 256 mib ", 256 << 20),
        ("1.5 GB", 1_500_000_000),
        ("500M", 500_000_000),
        ("4096", 4096),
        ("2 gigabytes", 2_000_000_000),
        ("1 Mebibyte", 1 << 20),
    ],
)
def test_sizes_are_read_as_people_type_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize(
    ("text", "seconds"), [("30s", 30), ("500 ms", 0.5), ("1h 30m", 5400), ("7d", 604800), ("2", 2)]
)
def test_durations_are_read_as_people_type_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "-1s", "1,5 s", "soon", "5 parsecs", "1e9", "nan"])
def test_what_is_no_quantity_is_not_guessed_at(text):
    for parse in (parse_size, parse_duration):
        with pytest.raises(ValueError, match="such as"):
            parse(text)


@pytest.mark.parametrize(
    "content",
    [
        FILE.encode("utf-8-sig"),
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace(" ", "\xa0"),
    ],
)
def test_the_file_reads_the_same_as_windows_saves_it(load_file, content):
    plain = load_file(FILE)

    assert (plain.memory_budget, plain.max_concurrent_calls, plain.preemption) == (
        256 << 20,
        8,
        True,
    )
    assert load_file(content) == plain


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('memory_budgit = "1GiB"', "'memory_budgit'.*Did you mean 'memory_budget'"),
        ('memory_budget = "1MiB"', "'1MiB' for memory_budget.*minimum, 128MiB"),
        ('preemption = "ture"', "'ture' for preemption.*true or false"),
        ('preemption = "flase"', "nearest to 'flase' is 'false'"),
        ('memory_budget = "2 GiBB"', "'2 GiBB' for memory_budget.*nearest to 'gibb' is 'gib'"),
        ('history_age = "3 dyas"', "'3 dyas' for history_age.*nearest to 'dyas' is 'days'"),
        ("history_size = 1.5", "'1.5' for history_size.*needs a unit, such as 1.5 GiB"),
        ('storage_path = ["/mnt/gcs"]', "for storage_path.*text in quotes"),
        ("preemption = True", "line 1.*lower case"),
        ("memory_budget = 256MiB", "line 1.*need quotes"),
        ("[server]\npreemption = true", r"\[server\].*top level"),
    ],
)
def test_a_mistake_is_named_with_the_nearest_valid_form(load_file, content, message):
    with pytest.raises(StartupError, match=message):
        load_file(content)


def test_the_files_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "gcs.toml").write_text(FILE)

    assert load_settings({"GCS_SERVER_CONFIG": "~/gcs.toml"}).max_concurrent_calls == 8


def test_the_budget_is_half_of_the_memory_and_scales_the_buffers():
    assert load_settings({}).memory_budget == memory_limit() // 2
    assert load_settings({"GCS_SERVER_MEMORY_BUDGET": "256MiB"}).task_event_buffer == 64 << 20


@pytest.mark.parametrize(("budget", "calls"), [("128MiB", 409), ("256MiB", 1638), ("1GiB", 6553)])
def test_a_small_budget_gives_one_connection_less_than_its_usual_share(budget, calls):
    settings = load_settings({"GCS_SERVER_MEMORY_BUDGET": budget})

    assert settings.max_calls_per_connection == calls


def test_variables_that_ray_and_kubernetes_set_are_not_taken_for_typos():
    foreign = {"GCS_SERVER_PORT": "6379", "GCS_SERVER_SERVICE_HOST": "10.0.0.1"}
    assert load_settings(foreign) == load_settings({})


def test_rays_config_list_beats_its_variables():
    config_list = base64.b64encode(json.dumps({"health_check_period_ms": 1}).encode()).decode()
    variables = {"RAY_health_check_period_ms": "2", "RAY_health_check_timeout_ms": "3"}

    config = load_ray_config(config_list, variables)

    assert (config.health_check_period_ms, config.health_check_timeout_ms) == (1, 3)


def test_what_the_server_does_not_do_is_refused_by_name():
    with pytest.raises(StartupError, match="Ray's setting gcs_actor_scheduling_enabled "):
        load_ray_config("", {"RAY_gcs_actor_scheduling_enabled": "1"}, "2.53.0")


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("max_grpc_message_size", "-1", 2**31 - 1),  # Unsigned in Ray, so it wraps round.
        ("max_grpc_message_size", str(8 << 30), 2**31 - 1),
        ("subscriber_timeout_ms", "-1", 2**31 - 1),
        ("task_events_max_num_task_in_gcs", "-1", -1),
        ("health_check_period_ms", str(2**63 - 1), 2**31 - 1),
        ("enable_autoscaler_v2", "TRUE", True),
    ],
)
def test_rays_settings_take_the_values_that_rays_server_takes(name, text, value):
    assert getattr(load_ray_config("", {f"RAY_{name}": text}), name) == value


@pytest.mark.parametrize(
    ("name", "value", "sources"),
    [
        ("enable_export_api_write", "true", ["EXPORT_ACTOR", "EXPORT_NODE", "EXPORT_DRIVER_JOB"]),
        ("enable_export_api_write_config", "EXPORT_TASK, EXPORT_ACTOR", ["EXPORT_ACTOR"]),
        ("enable_export_api_write_config", "EXPORT_TASK", []),
    ],
)
def test_the_server_exports_only_its_own_sources(name, value, sources):
    assert load_ray_config("", {f"RAY_{name}": value}).export_sources == sources


def test_rays_flags_take_either_spelling():
    flags = parse_ray_flags(["--node-ip-address=10.0.0.1", "--log-dir", "/l", "--session_dir=/s"])
    assert (flags.node_ip_address, flags.log_dir, flags.session_dir) == ("10.0.0.1", "/l", "/s")


def test_the_help_and_the_manual_come_from_the_definition():
    help_text = CliRunner().invoke(serve.command, ["--help"]).output

    assert all(f"--{name.replace('_', '-')}" in help_text for name in DEFINITIONS)
    page = Path(__file__).resolve().parents[2] / "docs/settings.md"
    assert page.read_text() == settings_page(), "Run `make settings-page`."

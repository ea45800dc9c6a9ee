import pytest

from gcs.rpc.options import server_options
from gcs.settings.loading import load_settings
from gcs.settings.ray_config import RayConfig


@pytest.mark.parametrize(
    ("budget", "waiting_calls", "window_kib"),
    [("128MiB", None, 16), ("3GiB", None, 16), ("8GiB", None, 64), ("8GiB", "200000", 16)],
)
def test_the_window_widens_only_as_far_as_the_budget_allows(budget, waiting_calls, window_kib):
    environment = {"GCS_SERVER_MEMORY_BUDGET": budget}
    if waiting_calls:
        environment["GCS_SERVER_MAX_WAITING_CALLS"] = waiting_calls

    options = server_options(load_settings(environment), RayConfig())

    assert options["grpc.http2.lookahead_bytes"] >> 10 == window_kib

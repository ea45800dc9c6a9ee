import pytest

from tests.wire.raw_http2 import stream_window


@pytest.mark.parametrize(
    ("budget", "waiting_calls", "window_kib"),
    [("128MiB", None, 16), ("3GiB", None, 16), ("8GiB", None, 64), ("8GiB", "200000", 16)],
)
def test_the_window_widens_only_as_far_as_the_budget_allows(
    new_server, budget, waiting_calls, window_kib
):
    settings = {"MEMORY_BUDGET": budget, "MAX_WAITING_CALLS": waiting_calls or ""}

    assert stream_window(new_server(settings=settings).start()) >> 10 == window_kib

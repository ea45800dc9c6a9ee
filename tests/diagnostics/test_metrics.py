import contextlib
import http.client
import json
import re
import socket

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.diagnostics.operating import add_actor, free_port
from tests.real_ray.harness import wait_until
from tests.wire.server import REPOSITORY


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(peer, new_server, port):
    return new_server(settings={"METRICS_PORT": port}).start()


def fetch(port, method="GET", path="/metrics"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as web:
        web.request(method, path)
        response = web.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    return {
        (sample.name.removeprefix("lean_gcs_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(fetch(port)[1])
        for sample in family.samples
    }


def test_the_figures_are_those_of_the_status_and_hold_no_users_names(server, client, members, port):
    add_actor(members, members.job(), "mine", create=False, class_name="Mine")
    for _ in range(7):
        client.call("InternalKVGet", namespace=b"mine", key=b"mine")
    with pytest.raises(Exception, match="no method"):
        client.raw("/mine/Mine")

    found, status = scrape(port), client.status()

    get = "InternalKVGcsService/InternalKVGet"
    assert found["calls_total", get] == found["call_seconds_count", get] == 7
    assert found["table_entries", "actors"] == 1
    assert found["table_bytes", "actors"] == status["accounts"]["actors"]["bytes"]
    assert found["budget_bytes",] == status["memory"]["budget_bytes"]
    assert found["slots_posted",] == 64
    assert "mine" not in str(found).lower()
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


def test_the_dashboard_asks_only_for_metrics_that_exist(client, members, port):
    client.call("MarkJobFinished", job_id=members.job())
    dashboard = json.loads((REPOSITORY / "deploy/grafana/lean-gcs.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]

    wanted = set(re.findall(r"lean_gcs_(\w+)", " ".join(queries)))

    assert len(wanted) > 15
    assert wanted <= {name for name, *_ in scrape(port)}


def test_bad_and_idle_clients_do_not_keep_a_scraper_out(server, port):
    assert fetch(port, "POST")[0] == 405
    assert fetch(port, path="/secrets")[0] == 404
    process = psutil.Process(server.process.pid)
    with contextlib.ExitStack() as stack:
        for request in [b"\x16\x03\x01junk\r\n\r\n", b"G" * 40_000, *[b"GET /met"] * 60]:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            with contextlib.suppress(ConnectionError):
                connection.sendall(request)
        assert fetch(port)[0] == 200

        def held():
            return sum(each.laddr.port == port for each in process.net_connections() if each.raddr)

        wait_until(lambda: held() <= 16, "only a few connections are held", 5)
    assert server.errors == ""


def test_a_port_in_use_stops_the_start_with_one_line(new_server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        server = new_server(settings={"METRICS_PORT": taken.getsockname()[1]})
        assert not server.try_start()

    (line,) = server.errors.splitlines()
    assert "Cannot serve metrics on 127.0.0.1:" in line
    assert "Address already in use" in line


def test_the_port_is_served_again_after_a_crash(server, port):
    assert fetch(port)[0] == 200
    server.kill()
    server.start()
    assert fetch(port)[0] == 200

"""Odd requests to every method, a restart, and then every operator's command on what is left."""

from collections import Counter
from random import Random

import grpc
import pytest

from tests.diagnostics.operating import Operator
from tests.diagnostics.test_inspect import run
from tests.services.odd_requests import OddRequests
from tests.storage import state
from tests.wire.server import RAY_METHODS

SETTINGS = {"SWEEP_INTERVAL": "100ms", "PREEMPTION": "true"}
QUICK = {
    "gcs_mark_task_failed_on_worker_dead_delay_ms": 10,
    "gcs_mark_task_failed_on_job_done_delay_ms": 10,
    "metrics_report_interval_ms": 200,
    "enable_infeasible_task_early_exit": True,
}
# They would soon leave nothing alive for the others to work on.
ENDINGS = ("UnregisterNode", "ReportWorkerFailure", "MarkJobFinished")
EXPECTED = {"OK", "INVALID_ARGUMENT", "ABORTED", "CANCELLED"}


def send_odd_requests(client, odd, random, rounds):
    calls = []
    for _ in range(rounds):
        paths = random.sample(sorted(RAY_METHODS), len(RAY_METHODS))
        for path in (each for each in paths if not each.endswith(ENDINGS) or random.random() < 0.1):
            request = odd.make(RAY_METHODS[path].input_type._concrete_class).SerializeToString()
            call = client.channel.unary_unary(path).future(request, metadata=client.metadata)
            calls.append((path, call))
        client.call("GetClusterId")
    client.call("GetAllActorInfo")
    for _, call in calls:
        call.cancel()  # Polls and waits.
    codes = Counter((path, call.code().name) for path, call in calls)
    assert {each for each in codes if each[1] not in EXPECTED} == set()
    return codes


def run_every_command(operator, odd, folder):
    for words in (
        ["status"],
        ["memory", "--html", folder / "memory.html"],
        ["profile", "tasks"],
        *(["list", kind] for kind in ("actors", "groups", "kv")),
        ["quota"],
        ["settings"],
        ["rebalance"],
        ["rebalance", "--strategy", "compact"],
    ):
        operator.text(*words)
        operator.json(*words)
    operator.text("backup", folder / "backup")
    explained = 0
    for subject in (*odd.ids[4], *odd.ids[24], *odd.ids[16], *odd.ids[18], *odd.ids[28]):
        result = operator.run("why", subject.hex())
        assert result.exit_code == 0 or "is known as" in result.stderr, result.stderr
        explained += result.exit_code == 0
    for job_id in odd.ids[4]:
        result = operator.run("evict", job_id.hex(), "--detached", "--yes")
        assert result.exit_code == 0 or "No job is known" in result.stderr, result.stderr
    run("inspect", folder / "backup", "--html", folder / "inspect.html")
    return explained


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 30))]
)
def test_odd_requests_stop_nothing_and_leave_a_store_that_every_command_can_read(
    new_server, raylet, tmp_path, seed
):
    server = new_server(settings=SETTINGS, ray_config=QUICK).start()
    odd, random = OddRequests(seed, raylet.port), Random(seed)
    try:
        codes = send_odd_requests(server.connect(), odd, random, rounds=40)
        server.kill()
        assert server.try_start(as_restart=True)
        send_odd_requests(server.connect(), odd, random, rounds=5)
        assert run_every_command(Operator(server), odd, tmp_path) > 20
    except grpc.RpcError as error:
        raise AssertionError(server.log[-3000:] + server.errors) from error

    client = server.connect()
    assert client.status()["store"]["records_set_aside"] == 0
    assert state.describe(client)["actors"]
    assert sum(count for (_, code), count in codes.items() if code == "INVALID_ARGUMENT") > 10

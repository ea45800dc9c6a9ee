"""kill -9 at random points: nothing acknowledged is lost, leaked or placed twice."""

import os

import pytest

from benchmarks.fleet import gcs_client
from tests.storage.crash.rounds import CrashRounds, ViolationError

SEED = int(os.environ.get("CRASH_SEED", "1"))
# The audit reads all history in one listing.
SETTINGS = {"MEMORY_BUDGET": "4GiB"}
ACKNOWLEDGE_BEFORE_COMMITTING = """
import time
from gcs.storage import committer

def flush(self, flush=committer.Committer.flush):
    effects, self._effects = self._effects, []
    committer._perform(effects)
    time.sleep(0.02 if effects else 0)  # As long as a slow disk takes.
    flush(self)

committer.Committer.flush = flush
"""


@pytest.fixture(autouse=True)
def persistent_clients(monkeypatch):
    """The fleet counts from a call's first failure, and an idle poll sees every crash of a run."""
    monkeypatch.setattr(gcs_client, "_RECONNECT_TIMEOUT_S", 3600)
    monkeypatch.setattr(gcs_client, "_BACKOFF_MAX_S", 0.2)


def long_run(rounds):
    return pytest.param(rounds, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])


def check(crashes, rounds):
    crashes.run(rounds)
    model = crashes.model
    print(
        f"{rounds} rounds, {crashes.kills} kills, {model.acknowledged} acknowledged calls, "
        f"{len(model.actors)} actors, {len(model.groups)} groups"
    )
    assert crashes.kills >= rounds
    assert model.values
    assert model.actors
    assert model.groups


@pytest.mark.parametrize("rounds", [4, long_run(200)])
def test_on_the_file(new_server, rounds):
    check(CrashRounds(new_server(settings=SETTINGS).start(), SEED), rounds)


@pytest.mark.parametrize("rounds", [2, long_run(40)])
def test_on_redis_with_the_disk_lost_each_time(new_server, redis, rounds):
    server = new_server(settings=SETTINGS, flags=redis.flags).start()
    check(CrashRounds(server, SEED, loses_disk=True), rounds)


def test_an_acknowledgement_sent_before_its_commit_is_caught(new_server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ACKNOWLEDGE_BEFORE_COMMITTING)
    server = new_server(settings=SETTINGS)
    server.environment["PYTHONPATH"] += f":{tmp_path}"

    with pytest.raises(ViolationError, match="lost"):
        CrashRounds(server.start(), SEED, only_values=True).run(60)

"""Mixed faults under traffic: nothing acknowledged is lost, leaked or placed twice, or hangs."""

import contextlib
import os

import pytest

from tests.storage.crash.audit import ViolationError
from tests.storage.crash.faults import ON_REDIS, ON_THE_FILE
from tests.storage.crash.pair import ON_A_PAIR
from tests.storage.crash.rounds import Plan, play
from tests.storage.small_disk import small_disk

SEED = int(os.environ.get("CRASH_SEED", "1"))
LONG_RUN_ROUNDS = int(os.environ.get("CRASH_ROUNDS", "200"))
LONG_RUN_TIMEOUT_S = 180 + 10 * LONG_RUN_ROUNDS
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
WITHOUT_THE_FENCE = """
from gcs.storage.redis import fence, writer

def transact(self, commands, expected):
    self._link.call_all([("MULTI",), *commands, ("EXEC",)])
    self.mark = expected

fence.Fence._transact = transact
writer.Writer.read_mark = lambda self: self._fence.read()._replace(
    epoch=self._epoch, position=self.position
)
"""

on_each_store = pytest.mark.parametrize("faults", [ON_THE_FILE, ON_REDIS], ids=["file", "redis"])


def check(faults, rounds, tmp_path):
    options = {"rounds": rounds, "seed": SEED, "uses_redis": faults is ON_REDIS}
    with contextlib.ExitStack() as stack:
        try:
            python, folder, disk = stack.enter_context(small_disk("256m"))
        except pytest.skip.Exception as reason:
            others = tuple(fault for fault in faults if fault != "full_disk")
            print(play(Plan(others, **options), tmp_path, tmp_path / "disk"))
            pytest.skip(f"the other faults passed, but a full disk {reason.msg}")
        plan = Plan(faults, **options)
        report = python.call(play, plan, folder, disk, timeout_s=LONG_RUN_TIMEOUT_S)
    print(f"\nSeed {SEED}: {report}")
    assert report.outcomes.keys() == set(faults)
    assert report.model.values
    assert report.model.job_numbers
    assert report.model.actors
    assert report.model.groups


@on_each_store
def test_each_fault_once(faults, tmp_path):
    check(faults, len(faults), tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(LONG_RUN_TIMEOUT_S)
@on_each_store
def test_a_long_run(faults, tmp_path):
    check(faults, LONG_RUN_ROUNDS, tmp_path)


def test_an_acknowledgement_sent_before_its_commit_is_caught(tmp_path):
    plan = Plan(("kill",), 60, SEED, only_values=True, defect=ACKNOWLEDGE_BEFORE_COMMITTING)

    with pytest.raises(ViolationError, match=r"^lost"):
        play(plan, tmp_path, tmp_path / "disk")


def check_pair(rounds, tmp_path):
    plan = Plan(ON_A_PAIR, rounds, SEED, uses_redis=True, has_standby=True)
    report = play(plan, tmp_path, tmp_path / "disk")
    print(f"\nSeed {SEED}: {report}")
    assert report.outcomes.keys() == set(ON_A_PAIR)
    assert report.outcomes["lose_leader"]["failover"]
    assert report.model.actors
    assert report.model.groups


def test_each_fault_of_two_heads_once(tmp_path):
    check_pair(len(ON_A_PAIR), tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(LONG_RUN_TIMEOUT_S)
def test_a_long_run_of_two_heads(tmp_path):
    check_pair(LONG_RUN_ROUNDS, tmp_path)


@pytest.mark.slow
def test_two_heads_without_the_fence_are_caught(tmp_path):
    options = {"uses_redis": True, "has_standby": True, "only_values": True}
    plan = Plan(("cut_leader",), 40, SEED, defect=WITHOUT_THE_FENCE, **options)

    with pytest.raises(ViolationError, match=r"^(lost|fence)"):
        play(plan, tmp_path, tmp_path / "disk")

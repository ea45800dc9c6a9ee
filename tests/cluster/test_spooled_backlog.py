import random

import pytest

from gcs.base.holdings import Holdings
from gcs.cluster.pubsub.backlog import ENVELOPE_BYTES, Backlog, Envelope
from gcs.cluster.pubsub.spooled_backlog import SpooledBacklog
from gcs.storage.spool import SpoolFile

CAPACITY, RESIDENT = 100_000, 10_000


class Stage:
    def __init__(self, folder):
        self.disk_is_full = False
        self.spool = SpoolFile(str(folder), lambda: self.disk_is_full)
        self.backlog = SpooledBacklog(CAPACITY, Holdings(), self.spool, RESIDENT)
        self.frames = {}

    def add(self, frame, important=False):
        envelope = Envelope(len(self.frames), frame, 1)
        self.frames[envelope] = frame
        self.backlog.add(envelope, important=important)
        return envelope

    def kept(self):
        return [each for each in self.frames if not self.backlog.is_lost(each)]


@pytest.fixture
def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    stage.spool.clear()


def test_it_keeps_as_much_as_memory_would_in_a_fraction_of_the_memory(stage, tmp_path):
    in_memory = Backlog(CAPACITY, Holdings())
    for number in range(500):
        stage.add(b"%04d" % number * 500)
        in_memory.add(Envelope(number, bytes(2000), 1))

    assert stage.backlog.dropped == in_memory.dropped
    assert stage.kept() == list(stage.frames)[in_memory.dropped :]
    assert all(stage.backlog.read(each) == stage.frames[each] for each in stage.kept())
    assert stage.backlog.memory_bytes < in_memory.memory_bytes / 4
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_message_is_read_whole_or_counted_as_dropped(stage, seed):
    chance, lost = random.Random(seed), 0
    for _ in range(1000):
        roll = chance.random()
        if roll < 0.7:
            stage.add(
                chance.randbytes(int(chance.choice([50, 3000, 40_000]) * roll) + 1), roll < 0.02
            )
        elif roll < 0.72:
            stage.backlog.shed(chance.randrange(20_000))
        elif roll < 0.75:
            stage.disk_is_full = chance.random() < 0.3
        elif stage.frames:
            envelope = chance.choice(list(stage.frames))
            lost += stage.backlog.is_lost(envelope)
            stage.backlog.release([envelope])
            del stage.frames[envelope]
        kept = stage.kept()
        assert all(stage.backlog.read(each) == stage.frames[each] for each in kept)
        assert sum(each.size + ENVELOPE_BYTES for each in kept) <= CAPACITY
        assert stage.backlog.dropped == lost + len(stage.frames) - len(kept)
        assert stage.spool.size <= CAPACITY

    stage.backlog.release(list(stage.frames))
    assert (stage.backlog.count, stage.backlog.memory_bytes, stage.spool.size) == (0, 0, 0)


@pytest.mark.parametrize("fault", ["full", "no folder"])
def test_without_a_disk_messages_wait_in_memory(stage, tmp_path, fault):
    if fault == "full":
        stage.disk_is_full = True
    else:
        tmp_path.rmdir()
    for _ in range(40):
        stage.add(bytes(2000))

    assert (stage.backlog.dropped, stage.spool.size) == (0, 0)
    assert stage.backlog.memory_bytes > 80_000


def test_a_message_that_the_disk_lost_is_counted_once(stage):
    first, *_ = (stage.add(bytes(2000)) for _ in range(20))
    stage.spool.clear()

    assert [stage.backlog.read(first), stage.backlog.read(first)] == [None, None]
    assert stage.backlog.dropped == 1


def test_shedding_moves_messages_to_disk_before_it_drops_any(stage):
    for _ in range(4):
        stage.add(bytes(2000))

    assert stage.backlog.shed(5000) == 8000
    assert stage.backlog.dropped == 0
    assert stage.backlog.shed(5000) == 4 * ENVELOPE_BYTES
    assert stage.backlog.dropped == 4


@pytest.mark.parametrize("disk_is_full", [False, True])
def test_errors_that_nobody_fetches_leave_room_for_other_subscribers_logs(stage, disk_is_full):
    stage.disk_is_full = disk_is_full
    errors = [stage.add(bytes(500), important=True) for _ in range(500)]
    logs = [stage.add(bytes(2000)) for _ in range(10)]

    assert {*logs, *errors[-60:]} <= {*stage.kept()}


def test_errors_that_nobody_fetches_send_no_fresh_logs_to_disk(stage):
    for _ in range(10):
        stage.add(bytes(2000), important=True)
    for _ in range(3):
        stage.add(bytes(2000))

    assert stage.spool.size == 0


def test_logs_leave_the_last_of_the_disk_to_the_store(stage, monkeypatch):
    monkeypatch.setattr("gcs.storage.spool.free_bytes", lambda folder: 1 << 20)
    for _ in range(40):
        stage.add(bytes(2000))

    assert (stage.backlog.dropped, stage.spool.size) == (0, 0)

from types import SimpleNamespace

import pytest

from gcs.cluster.pubsub.backlog import Envelope
from gcs.cluster.pubsub.rounds import BROADCAST_THRESHOLD, Rounds
from gcs.cluster.pubsub.subscribers import Subscriber


@pytest.fixture
def stage():
    stage = SimpleNamespace(timers=[], answered=[])
    clock = SimpleNamespace(monotonic=lambda: 0, call_later=lambda *t: stage.timers.append(t))
    stage.rounds = Rounds(clock, lambda subscribers: stage.answered.append(list(subscribers)))
    stage.crowd = {Subscriber(b"%d" % number, 0): None for number in range(3 * BROADCAST_THRESHOLD)}
    return stage


def publish(subscribers, sequence_id):
    for subscriber in subscribers:
        subscriber.poll = object()
        subscriber.queue.append(Envelope(sequence_id, b"", len(subscribers)))


def run_timers(stage):
    """Returns the first one's delay."""
    delay = stage.timers[0][0]
    while stage.timers:
        stage.timers.pop(0)[1]()
    return delay


def test_the_first_round_starts_at_once_and_the_next_gathers_what_comes_meanwhile(stage):
    publish(stage.crowd, 1)
    stage.rounds.add_to_round(stage.crowd)
    assert run_timers(stage) == 0
    assert list(map(len, stage.answered)) == [BROADCAST_THRESHOLD] * 3

    for sequence_id in (2, 3, 4):
        publish(stage.crowd, sequence_id)
        stage.rounds.add_to_round(stage.crowd)
    assert {each.due_id for each in stage.crowd} == {1}
    assert 0 < run_timers(stage) <= 1
    assert list(map(len, stage.answered)) == [BROADCAST_THRESHOLD] * 6
    assert {each.due_id for each in stage.crowd} == {4}


def test_a_message_for_one_waits_for_no_round(stage):
    one = next(iter(stage.crowd))
    publish(stage.crowd, 1)
    stage.rounds.add_to_round(stage.crowd)
    stage.timers.clear()

    publish([one], 2)
    stage.rounds.add_urgent([one])

    assert run_timers(stage) == 0
    assert (stage.answered, one.due_id) == ([[one]], 2)

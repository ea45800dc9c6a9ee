from types import SimpleNamespace

import pytest

from gcs.rpc import slots as slots_module
from gcs.rpc.methods import Lane
from gcs.rpc.slots import Slots

LARGEST = 10
TOTAL = 64


class Upload:
    is_read = is_cancelled = False

    def peer(self):
        return b"client"

    def read(self):
        self.is_read = True

    def cancel(self, code, details):
        self.is_cancelled = True


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(slots_module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def slots(clock):
    settings = SimpleNamespace(
        max_concurrent_calls=TOTAL, max_waiting_calls=100, max_message_size=LARGEST
    )
    slots = Slots(settings, lambda count: None)
    slots.fill()
    return slots


def uploads(slots, count=6):
    calls = [Upload() for _ in range(count)]
    for call in calls:
        slots.admit(call, Lane.UPLOADS)
    return calls


def read(calls):
    return sum(call.is_read for call in calls)


@pytest.mark.parametrize(("messages", "at_once"), [(-1, 1), (3, 1), (4, 2), (6, 4), (100, 4)])
def test_a_lane_reads_as_many_requests_as_there_is_room_for(slots, messages, at_once):
    slots.fit_lanes(messages * LARGEST)

    assert read(uploads(slots)) == at_once


def test_a_lane_that_narrows_lets_its_calls_end_without_heirs(slots):
    calls = uploads(slots)
    slots.fit_lanes(0)

    for call in calls[:3]:
        slots.release(call)
    assert read(calls) == 4
    slots.release(calls[3])
    assert read(calls) == 5


def test_a_stalled_request_does_not_block_a_narrow_lane(slots, clock):
    slots.fit_lanes(0)
    calls = uploads(slots)

    clock.now += 1
    slots.fit_lanes(0)
    slots.fit_lanes(0)

    assert read(calls) == 2


def test_slots_borrowed_when_a_lane_widens_are_given_back(slots):
    slots.fit_lanes(0)
    calls = uploads(slots)

    slots.fit_lanes(100 * LARGEST)
    assert read(calls) == 4
    for call in calls:
        slots.release(call)

    assert (read(calls), slots.posted, slots.busy, slots.waiting) == (6, TOTAL, 0, 0)


@pytest.mark.parametrize("are_slow", [False, True])
def test_of_the_large_requests_only_the_oldest_goes_on(slots, clock, are_slow):
    oldest, upload = uploads(slots, 2)
    other, recent = Upload(), Upload()
    slots.admit(other, None)
    clock.now += 1
    if are_slow:
        slots.set_slow_requests_aside(lambda size: True)
    slots.admit(recent, None)

    assert slots.cancel_arriving(clock.now, lambda peer: True, "No room.") == 2
    assert [each.is_cancelled for each in (oldest, upload, other, recent)] == [0, 1, 1, 0]


def test_a_small_request_that_waits_for_its_turn_is_spared_and_a_stalled_one_is_not(slots, clock):
    stalled, small, large = Upload(), Upload(), Upload()
    large.peer = lambda: b"sender"
    for call, seconds in ((stalled, 5), (small, 0.1), (large, 0.1)):
        slots.admit(call, None)
        clock.now += seconds

    slots.cancel_arriving(clock.now, lambda peer: peer == b"sender", "No room.")

    assert [each.is_cancelled for each in (stalled, small, large)] == [True, False, False]


def test_uploads_that_the_server_itself_holds_back_are_given_longer(slots, clock):
    calls = uploads(slots, 4)
    slots.held_back_at = clock.now = 2
    slots.set_slow_requests_aside(lambda size: False)
    assert not any(call.is_cancelled for call in calls)

    slots.held_back_at = clock.now = 11
    slots.set_slow_requests_aside(lambda size: False)
    assert [call.is_cancelled for call in calls] == [False, True, True, True]


def test_small_requests_can_be_set_aside_at_once_but_uploads_cannot(slots):
    uploads(slots, 2)
    small = Upload()
    slots.admit(small, None)

    assert slots.set_small_requests_aside() == 1
    assert (slots.busy, slots.slow, slots.posted, small.is_cancelled) == (2, 1, TOTAL - 2, False)

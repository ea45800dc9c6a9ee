from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from gcs.rpc.metering import ReadMeter

MIB = 1 << 20


class Server:
    def __init__(self):
        self.now = 1.0
        self.gate = Mock(has_turns_left=False, grant=Mock(return_value=0))
        self.transport = SimpleNamespace(is_behind=False, idle_since=0.0)
        self.slots = Mock(posted=64, set_aside_at=0.0)
        self.meter = ReadMeter(self.gate, self.transport, self.slots)
        self.grant(100 * MIB)

    def grant(self, room, *, after=0.001, had_calls=True):
        """The bytes granted, if any."""
        self.now += after
        if had_calls:
            self.transport.idle_since = self.now
        self.gate.grant.reset_mock()
        self.meter.grant_if_due(self.now, room)
        return self.gate.grant.call_args and self.gate.grant.call_args.args[0]


@pytest.fixture
def server():
    return Server()


def test_grants_shrink_with_the_room_but_never_stop(server):
    sizes = [server.grant(room * MIB) for room in (100, 20, 0, -20)]

    assert sizes == [100 << 10, 20 << 10, 8 << 10, 8 << 10]


def test_a_loop_that_stays_behind_gets_little_and_seldom(server):
    server.transport.is_behind = True

    assert not server.grant(160 * MIB, after=0.05)
    assert server.grant(160 * MIB, after=0.06) == 20 << 10


@pytest.mark.parametrize(("after", "room", "grants"), [(0.5, 80, 0), (2, 80, 1), (2, -1, 0)])
def test_pings_are_read_through_a_stall_while_there_is_room(server, after, room, grants):
    server.gate.grant.reset_mock()

    server.meter.grant_if_loop_is_stalled(server.now + after, room * MIB)

    assert server.gate.grant.call_count == grants


def test_growth_that_the_loop_has_yet_to_hear_of_is_waited_for(server):
    assert server.grant(100 * MIB - (100 << 10), had_calls=False)
    assert not server.grant(95 * MIB, had_calls=False)
    assert server.grant(95 * MIB)


def test_a_turn_that_is_never_taken_holds_the_others_up_only_briefly(server):
    server.gate.has_turns_left = True

    assert not server.grant(100 * MIB)
    assert server.grant(100 * MIB, after=0.05)


def test_slots_are_freed_rather_than_more_calls_piled_up_behind_them(server):
    server.slots.posted = 0
    assert server.grant(90 * MIB)
    assert not server.slots.set_small_requests_aside.called

    server.slots.set_small_requests_aside.return_value = 60
    assert not server.grant(70 * MIB)

    server.slots.set_small_requests_aside.return_value = 0  # Uploads have them all.
    assert server.grant(70 * MIB)


def test_freed_slots_only_count_once_the_loop_has_seen_who_takes_them(server):
    server.slots.set_aside_at = server.now + 0.0005

    assert not server.grant(100 * MIB, had_calls=False)
    assert server.grant(100 * MIB)


def test_a_pause_counts_once_and_only_if_it_lasts(server):
    for still_waiting, seconds in [(1, 0.01), (0, 0.01), (1, 0.2), (1, 0.2), (1, 0.2), (0, 1)]:
        server.gate.grant.return_value = still_waiting
        server.grant(100 * MIB, after=seconds)

    assert server.meter.pauses == 1

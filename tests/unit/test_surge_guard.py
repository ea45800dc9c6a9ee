from types import SimpleNamespace
from unittest.mock import Mock

from gcs.memory.governor import Governor
from gcs.memory.ledger import Ledger, Usage
from gcs.rpc.surges import SurgeGuard

MIB = 1 << 20


class Valve(SimpleNamespace):
    def close(self):
        self.is_closed = True

    def open(self):
        self.is_closed = False

    def let_through(self, size, *, invite):
        return int(self.unread > size)


class Server:
    """One with a budget of 256 MiB."""

    def __init__(self):
        self.rss, self.accounted, self.now = 60 * MIB, 0, 0.0
        ledger = Ledger()
        ledger.open("work", lambda: Usage(1, self.accounted))
        self.governor = Governor(256 * MIB, ledger, lambda: self.rss, lambda: None, [])
        self.dispatcher = Mock(call_usage=lambda: Usage(0, 0))
        self.dispatcher.slots.waiting = 0
        self.valve = Valve(is_closed=False, held=1, unread=0, add_newcomer=None)
        self.valve.reset_if_overrun = lambda spares_one: 0
        door = Mock(take_counts=lambda: (0, False))
        self.guard = SurgeGuard(self.governor, lambda: self.rss, self.dispatcher, door, self.valve)

    def turn(self, *, is_behind, grown=0, accounted=0, request=100, calls=1):
        self.rss, self.accounted = self.rss + grown, self.accounted + accounted
        for _ in range(calls):
            self.governor.received(request)
        self.dispatcher.is_behind.return_value = is_behind
        self.now += 0.11
        self.guard.check(self.now)


def test_growth_that_the_accounts_explain_is_no_surge():
    server = Server()

    for _ in range(50):
        server.turn(is_behind=True, grown=2 * MIB, accounted=2 * MIB)

    assert not server.guard.counts["pauses_in_reading"]


def cancels_after_a_climb_with(calls, waiting=0):
    server = Server()
    server.dispatcher.cancel_arriving_requests.return_value = 1
    server.rss = 175 * MIB
    server.turn(is_behind=False)
    server.turn(is_behind=False)
    before = server.guard.counts["requests_cancelled"]

    server.dispatcher.slots.waiting = waiting
    server.turn(is_behind=False, grown=4 * MIB, calls=calls)
    return server.guard.counts["requests_cancelled"] - before


def test_a_climb_at_a_full_server_with_no_calls_to_show_for_it_cancels_requests():
    assert cancels_after_a_climb_with(calls=1)


def test_a_climb_from_many_small_calls_cancels_none():
    assert not cancels_after_a_climb_with(calls=200)
    assert not cancels_after_a_climb_with(calls=1, waiting=200)


def stays_closed_under_requests_of(size):
    server = Server()
    server.turn(is_behind=True, grown=50 * MIB)
    assert server.valve.is_closed
    server.valve.unread = 4 * MIB

    for turn in range(100):
        server.turn(is_behind=turn % 3 == 0, request=size)
    return server.valve.is_closed


def test_reading_resumes_under_steady_bulky_requests():
    assert not stays_closed_under_requests_of(MIB)


def test_it_stays_paused_while_as_many_bytes_of_small_calls_wait():
    assert stays_closed_under_requests_of(100)

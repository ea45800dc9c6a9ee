import pytest

from gcs.transport.slots import Slots

TICK = 0.25


class Call:
    is_read = is_cancelled = False

    def __init__(self, client):
        self.peer = lambda: client

    def read(self):
        self.is_read = True

    def cancel(self, code, details):
        self.is_cancelled = True


class Server:
    def __init__(self):
        self.now = 0.0
        self.slots = Slots(64, 20_000, lambda count: None, lambda: self.now)

    def take(self, *clients, large=True):
        calls = [Call(client) for client in clients]
        for call in calls:
            self.slots.admit(call, large=large)
        return calls

    def tick(self, seconds=TICK, over_budget=None):
        self.now += seconds
        self.slots.tick(over_budget)


@pytest.fixture
def server():
    return Server()


def read(calls):
    return sum(call.is_read for call in calls)


def test_four_large_requests_are_read_at_once_and_clients_take_turns(server):
    flood, (other,) = server.take(*["flooder"] * 10), server.take("other")
    assert (read(flood), other.is_read) == (4, False)

    server.slots.release(flood[0], large=True)
    server.slots.release(flood[1], large=True)

    assert (read(flood), other.is_read) == (5, True)


def test_a_full_lane_holds_up_no_call_of_the_other(server):
    server.take(*range(10))

    assert read(server.take("reader", large=False)) == 1


@pytest.mark.parametrize("large", [True, False])
@pytest.mark.parametrize("stalled", [50, 10_000])
def test_one_deadline_gets_past_any_number_of_stalled_clients(server, large, stalled):
    server.take(*range(stalled), large=large)
    (call,) = server.take("healthy", large=large)

    for _ in range(4):
        assert not call.is_read
        server.tick()

    assert call.is_read


def test_a_lane_that_moves_stays_narrow_however_long_calls_wait_or_the_server_pauses(server):
    calls = server.take(*range(20))

    for call in calls[:10]:
        server.tick(5)
        server.tick()
        server.slots.release(call, large=True)

    assert read(calls) == 10 + 4


def test_a_client_on_a_slow_link_sends_four_large_requests_at_a_time(server):
    calls = server.take(*["slow"] * 20)
    for _ in range(10):
        server.tick()
    assert (read(calls), read(server.take("other"))) == (4, 1)

    for call in calls:
        server.slots.release(call, large=True)

    assert (read(calls), server.slots.slow, server.slots.waiting) == (20, 0, 0)


def test_past_the_budget_the_newer_half_of_the_slow_requests_are_cancelled(server):
    calls = server.take("a", "b", "c")
    server.tick(2)
    calls += server.take("on time")

    server.tick(0.1, over_budget="No room.")

    assert [call.is_cancelled for call in calls] == [False, False, True, False]
    assert (server.slots.slow, server.slots.cancelled) == (2, 1)


def test_a_request_that_never_comes_is_given_up_after_five_minutes(server):
    (call,) = server.take("stalled")
    server.tick(299)
    server.tick()
    assert not call.is_cancelled

    server.tick(1)

    assert (call.is_cancelled, server.slots.slow) == (True, 0)

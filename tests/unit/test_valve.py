"""The test stands in for gRPC core: it reads when the kernel says so."""

import select
import socket
from contextlib import ExitStack

import pytest

from gcs.rpc import sockets
from gcs.rpc.valve import Valve
from tests.real_ray.harness.waiting import wait_until


class Connections:
    def __init__(self, stack):
        self._stack = stack
        self._listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.valve = Valve(self._listener.getsockname()[1])
        self.clients = {}

    def open(self):
        client = self._stack.enter_context(socket.create_connection(self._listener.getsockname()))
        ours = self._stack.enter_context(self._listener.accept()[0])
        self.clients[ours] = client
        return ours

    def send(self, ours, size):
        expected = sockets.unread_bytes(ours.fileno()) + size
        self.clients[ours].sendall(bytes(size))
        wait_until(lambda: sockets.unread_bytes(ours.fileno()) == expected, "it has arrived")

    def readable(self):
        watcher = select.poll()
        for each in self.clients:
            watcher.register(each, select.POLLIN)
        ready = dict(watcher.poll(0))
        return {each for each in self.clients if each.fileno() in ready}


@pytest.fixture
def connections():
    with ExitStack() as stack:
        yield Connections(stack)


def test_a_closed_valve_holds_requests_back_but_not_replies_and_loses_nothing(connections):
    ours = connections.open()
    connections.valve.close()
    connections.send(ours, 5000)
    ours.sendall(b"reply")

    assert not connections.readable()
    assert connections.clients[ours].recv(100) == b"reply"
    connections.valve.open()
    assert connections.readable() == {ours}
    assert len(ours.recv(9000)) == 5000


def test_those_with_the_least_to_say_go_first(connections):
    loud, quiet, middling = (connections.open() for _ in range(3))
    connections.valve.close()
    for ours, size in ((loud, 20_000), (quiet, 100), (middling, 1000)):
        connections.send(ours, size)

    assert connections.valve.let_through(2000, invite=False) == 1
    assert connections.readable() == {quiet, middling}
    assert connections.valve.let_through(0, invite=True) == 0
    assert loud in connections.readable()


@pytest.mark.parametrize(
    ("being_read", "spares_one", "resets"),
    [(0, False, 0), (1, True, 0), (2, True, 2), (1, False, 3)],
)
def test_only_an_overrun_resets_and_never_the_quiet(connections, being_read, spares_one, resets):
    quiet, *loud = (connections.open() for _ in range(4))
    connections.valve.close()
    connections.send(quiet, 100)
    for ours in loud:
        connections.send(ours, 20_000)
    assert connections.valve.reset_if_overrun(spares_one=spares_one) == 0

    for ours in loud[:being_read]:
        ours.recv(5000)

    assert connections.valve.reset_if_overrun(spares_one=spares_one) == resets
    connections.valve.open()
    assert len(quiet.recv(1000)) == 100

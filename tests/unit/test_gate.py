"""Python's own socket module stands in for gRPC core: it imports `recvmsg` in the same way."""

import _socket
import select
import socket
from contextlib import ExitStack

import pytest

from gcs.rpc import sockets
from gcs.rpc.gate import Gate
from gcs.rpc.import_slots import import_slots
from tests.real_ray.harness.waiting import wait_until

LIBRARY = getattr(_socket, "__file__", None)  # Or it is part of the interpreter.


class Connections:
    def __init__(self, stack):
        self._stack = stack
        self._listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._watcher = stack.enter_context(select.epoll())
        self.gate = Gate(LIBRARY, self._listener.getsockname()[1])
        if not self.gate.works and not LIBRARY:
            pytest.skip("This interpreter's socket module is not a library of its own.")
        self.times_spent = 0
        self.gate.on_spent = self._count
        self.gate.use(True)
        stack.callback(self.gate.use, False)
        self.clients = {}

    def _count(self):
        self.times_spent += 1

    def open(self, sent):
        client = self._stack.enter_context(socket.create_connection(self._listener.getsockname()))
        ours = self._stack.enter_context(self._listener.accept()[0])
        ours.setblocking(False)
        self.clients[ours] = client
        client.sendall(sent)
        wait_until(lambda: sockets.unread_bytes(ours.fileno()) == len(sent), "it has arrived")
        self._watcher.register(ours, select.EPOLLIN | select.EPOLLET)
        self.woken()
        return ours

    def held(self, *sizes):
        opened = [self.open(bytes(size)) for size in sizes]
        assert all(read(each) is None for each in opened)
        return opened

    def woken(self):
        ready = dict(self._watcher.poll(0))
        return {each for each in self.clients if each.fileno() in ready}


def read(connection):
    """Into many buffers, as core does. None if it is told to wait."""
    buffers = [bytearray(700) for _ in range(64)]
    try:
        size, *_ = connection.recvmsg_into(buffers)
    except BlockingIOError:
        return None
    return b"".join(buffers)[:size]


@pytest.fixture
def connections():
    with ExitStack() as stack:
        yield Connections(stack)


def test_only_what_was_granted_is_read_and_nothing_is_lost(connections):
    sent = bytes(range(250)) * 20
    ours, pieces = connections.open(sent), []

    for _ in range(3):
        assert read(ours) is None
        connections.gate.grant(2000, shared=True)
        assert connections.woken() == {ours}
        pieces.append(read(ours))

    assert ([len(each) for each in pieces], b"".join(pieces)) == ([2000, 2000, 1000], sent)
    assert (connections.times_spent, connections.gate.take_tally()) == (3, {ours.fileno(): 5000})


def test_replies_go_out_and_are_read_while_requests_are_held(connections):
    (ours,) = connections.held(5000)

    ours.sendall(b"reply")

    assert read(connections.clients[ours]) == b"reply"


def test_the_end_of_a_connection_needs_no_grant(connections):
    ours = connections.open(b"")
    connections.clients[ours].close()

    wait_until(lambda: read(ours) == b"", "its end is read")


def test_a_shared_grant_reaches_the_quiet_behind_the_loud(connections):
    held = connections.held(20_000, 20_000, 100)

    assert connections.gate.grant(9000, shared=True) == 2
    assert [len(read(each)) for each in held] == [3000, 3000, 100]


def test_those_that_a_grant_did_not_reach_are_first_in_the_next(connections):
    first, second = connections.held(20_000, 20_000)

    for served, waiting in [(first, second), (second, first)] * 2:
        connections.gate.grant(4000, shared=False)
        assert connections.woken() == {served}
        assert (read(waiting), len(read(served)), read(served)) == (None, 4000, None)


def test_taking_the_gate_out_of_use_wakes_all_that_it_held(connections):
    held = connections.held(5000, 6000)

    connections.gate.use(False)

    assert connections.woken() == set(held)
    assert [len(read(each)) for each in held] == [5000, 6000]
    assert connections.gate.tallied_bytes == 0


def test_a_function_that_is_not_imported_has_no_slot():
    assert import_slots(LIBRARY, "no_such_function") == []

"""Outgoing calls, to a real gRPC server."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from gcs.base.ledger import Ledger
from gcs.ports.peers import CallKind
from gcs.settings.ray_config import RayConfig
from gcs.storage.committer import Committer
from gcs.transport.options import channel_options
from gcs.transport.peers import GrpcPeers

_CALLS = 16  # So few that they all leave in one turn.


@pytest.fixture
def echo_address():
    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: request)
    handler = grpc.method_handlers_generic_handler("Peer", {"Echo": echo})
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield f"127.0.0.1:{port}"
    server.stop(None)


async def call_all(address, answered):
    """Returns when all have ended. `answered` gets the calls, the loop's turn and a payload."""
    loop, turn = asyncio.get_running_loop(), 0
    outbox = Committer(SimpleNamespace(commit=list), loop.call_soon)
    peers = GrpcPeers(outbox, Ledger(), channel_options(RayConfig()), None, tuple, 1 << 30)

    def done(reply):
        answered(calls, turn, reply.payload)

    calls = [
        peers.call(address, "/Peer/Echo", bytes([number]), done, CallKind.COMMAND)
        for number in range(_CALLS)
    ]
    outbox.flush()
    while peers.open_calls:
        turn += 1
        await asyncio.sleep(0)
    assert peers.request_bytes == peers.channel_usage().entries == 0


def test_answers_that_take_long_leave_room_for_other_work(echo_address):
    turns = {}

    def answered(calls, turn, payload):
        turns[payload] = turn
        time.sleep(0.02)  # Longer than a slice, and the other answers arrive meanwhile.

    asyncio.run(call_all(echo_address, answered))
    assert turns.keys() == {bytes([number]) for number in range(_CALLS)}
    assert len(set(turns.values())) == _CALLS


def test_an_answer_that_waits_for_its_turn_is_dropped_with_its_call(echo_address):
    payloads = []

    def answered(calls, turn, payload):
        payloads.append(payload)
        time.sleep(0.05)
        if len(payloads) == 3:
            for call in calls:
                call.cancel()

    asyncio.run(call_all(echo_address, answered))
    assert len(payloads) == 3

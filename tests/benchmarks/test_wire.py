"""The fleet's own HTTP/2 layer, against grpcio at the other end."""

import asyncio
import os
from contextlib import asynccontextmanager

import grpc
import pytest

from benchmarks.wire.client import Channel
from benchmarks.wire.server import Listener
from benchmarks.wire.status import Code, RpcError

OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
TOKEN = (("authorization", "Bearer secret"),)
# From nothing to several flow-control windows.
MESSAGES = [os.urandom(size) for size in (0, 1, 1000, 70_000, 13_000_000)]


@asynccontextmanager
async def channel_to_grpcio():
    async def echo(request, context):
        return request

    async def refuse(request, context):
        await context.abort(grpc.StatusCode.NOT_FOUND, "100% absent")

    async def echo_each(requests, context):
        async for request in requests:
            if request == b"end":
                return
            yield request

    server = grpc.aio.server(options=OPTIONS)
    methods = {
        "Echo": grpc.unary_unary_rpc_method_handler(echo),
        "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
        "EchoEach": grpc.stream_stream_rpc_method_handler(echo_each),
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", methods)])
    channel = Channel(server.add_insecure_port("127.0.0.1:0"))
    await server.start()
    yield channel, server
    channel.close()
    await server.stop(None)


@asynccontextmanager
async def listener_and_failures():
    failures = []
    listener = Listener("secret", failures.append)
    await listener.start()
    yield listener, failures
    listener.close()


async def call_from_grpcio(endpoint, method, requests, metadata=TOKEN):
    async with grpc.aio.insecure_channel(f"{endpoint.ip}:{endpoint.port}", OPTIONS) as channel:
        stub = channel.unary_unary(f"/Test/{method}")
        return await asyncio.gather(*(stub(request, metadata=metadata) for request in requests))


def test_the_client_carries_concurrent_calls_of_any_size():
    async def scenario():
        async with channel_to_grpcio() as (channel, _):
            return await asyncio.gather(*(channel.call("/Test/Echo", m) for m in MESSAGES * 3))

    assert asyncio.run(scenario()) == MESSAGES * 3


def test_the_client_tells_errors_from_answers_and_from_a_lost_server():
    async def scenario():
        async with channel_to_grpcio() as (channel, server):
            for _ in range(3):  # Repeats come from HPACK's table, and then from our cache.
                assert await channel.call("/Test/Echo", b"x") == b"x"
                with pytest.raises(RpcError, match="NOT_FOUND: 100% absent"):
                    await channel.call("/Test/Refuse", b"")
            await server.stop(None)
            with pytest.raises(RpcError, match="UNAVAILABLE"):
                await channel.call("/Test/Echo", b"")

    asyncio.run(scenario())


def test_a_stream_keeps_its_order():
    received = []

    async def scenario():
        async with channel_to_grpcio() as (channel, _):
            stream = await channel.open_stream("/Test/EchoEach", (), received.append)
            for message in (*MESSAGES, *MESSAGES, b"end"):
                stream.send(message)
            await stream.result

    asyncio.run(scenario())
    assert received == MESSAGES * 2


def test_each_endpoint_answers_at_its_own_address():
    async def reverse_later(request):
        await asyncio.sleep(0)
        return request[::-1]

    async def scenario():
        async with listener_and_failures() as (listener, failures):
            first, second = listener.add({"Do": bytes}), listener.add({"Do": reverse_later})
            assert await call_from_grpcio(first, "Do", MESSAGES) == MESSAGES
            assert await call_from_grpcio(second, "Do", MESSAGES) == [m[::-1] for m in MESSAGES]
            first.close()
            with pytest.raises(grpc.RpcError) as raised:
                await call_from_grpcio(first, "Do", [b""])
            assert raised.value.code() == grpc.StatusCode.UNAVAILABLE
            assert failures == []

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("method", "metadata", "code", "failure_types"),
    [
        ("Refuse", TOKEN, grpc.StatusCode.NOT_FOUND, []),
        ("Refuse", (), grpc.StatusCode.INTERNAL, [PermissionError]),
        ("Absent", TOKEN, grpc.StatusCode.INTERNAL, [NotImplementedError]),
    ],
)
def test_a_call_without_the_token_or_a_handler_fails_the_run(method, metadata, code, failure_types):
    def refuse(request):
        raise RpcError(Code.NOT_FOUND, "absent")

    async def scenario():
        async with listener_and_failures() as (listener, failures):
            with pytest.raises(grpc.RpcError) as raised:
                await call_from_grpcio(listener.add({"Refuse": refuse}), method, [b""], metadata)
            assert raised.value.code() == code
            assert [type(failure) for failure in failures] == failure_types

    asyncio.run(scenario())

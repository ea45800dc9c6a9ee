"""A leader's call that a partition holds up must not reach a raylet after the lease."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest

from gcs.base.ledger import Ledger
from gcs.ports.peers import CallKind
from gcs.settings.ray_config import RayConfig
from gcs.storage.committer import Committer
from gcs.storage.lease import DELIVERY_SHARE, Lease, now
from gcs.transport.options import channel_options
from gcs.transport.peers import GrpcPeers
from tests.real_ray.harness import RemotePython, Sandbox, kept
from tests.real_ray.harness.network import Network, python_with_own_network

pytestmark = pytest.mark.slow
_LEASE_SECONDS = 3


@pytest.mark.parametrize("is_connected", [True, False])
def test_a_command_sent_late_in_the_lease_never_arrives_after_it(sandbox, is_connected):
    with python_with_own_network(sandbox) as python:
        arrived = python.call(command_across_a_partition, is_connected, timeout_s=60)
    assert arrived == [b"before"] * is_connected + [b"probe"]


def command_across_a_partition(is_connected):
    with Sandbox() as sandbox:
        host = Network("raylet").hosts["raylet"]
        with RemotePython(sandbox, host.launcher) as raylet:
            address = raylet.call(record_calls, host.ip)
            asyncio.run(lead(host, address, is_connected))
            return raylet.call(recorded_calls)


async def lead(host, address, is_connected):
    def call(request, kind=CallKind.COMMAND):
        peers.call(
            address, "/Raylet/Do", request, (answer := loop.create_future()).set_result, kind
        )
        return answer

    loop, lease = asyncio.get_running_loop(), Lease(_LEASE_SECONDS, "", lambda: None)
    outbox = Committer(SimpleNamespace(commit=list), loop.call_soon, lease=lease)
    options = channel_options(RayConfig(), DELIVERY_SHARE * lease.seconds)
    peers = GrpcPeers(outbox, Ledger(), options, None, tuple, 1 << 30, has_lease=True)
    peers.keep(address)
    if is_connected:
        lease.renewed(now())
        assert (await call(b"before")).ok
    host.cut_off()
    lease.renewed(renewed_at := now())
    await asyncio.sleep(lease.seconds / 2)
    for _ in range(20):
        call(b"late")
        await asyncio.sleep(lease.seconds / 50)
    await asyncio.sleep(0.95 * lease.seconds - (now() - renewed_at))
    host.heal()
    await asyncio.sleep(5)
    for _ in range(300):
        if (await call(b"probe", CallKind.PROBE)).ok:
            return
        await asyncio.sleep(0.1)


def record_calls(ip):
    kept.calls = []
    record = grpc.unary_unary_rpc_method_handler(lambda data, _: kept.calls.append(data) or b"")
    handler = grpc.method_handlers_generic_handler("Raylet", {"Do": record})
    kept.server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = kept.server.add_insecure_port(f"{ip}:0")
    kept.server.start()
    return f"{ip}:{port}"


def recorded_calls():
    return kept.calls

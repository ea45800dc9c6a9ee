"""What a simulated raylet answers on the paths that no scenario takes on a healthy server."""

import asyncio

import pytest

from benchmarks.fleet import records
from benchmarks.fleet.cluster import Cluster
from benchmarks.fleet.gcs_client import GcsClient, ServerAccess
from benchmarks.fleet.ledger import Ledger
from benchmarks.fleet.protos import node_manager
from benchmarks.fleet.raylet import Raylet
from benchmarks.fleet.worker import Worker

GROUP = bytes(18)


@pytest.fixture
def with_raylets(monkeypatch):
    """Runs `test(*raylets)` on raylets with these CPUs, whose calls to the server do nothing."""

    async def nothing(*arguments, **fields):
        pass

    monkeypatch.setattr(Worker, "start", nothing)
    monkeypatch.setattr(GcsClient, "call", nothing)

    async def run(test, cpus):
        cluster = Cluster(ServerAccess(port=0, token=""))
        await cluster.host.listener.start()
        raylets = [Raylet(cluster, records.new_id(), count, is_head=False) for count in cpus]
        cluster.raylets = {raylet.id: raylet for raylet in raylets}
        await test(*raylets)
        assert not cluster.host.failure.done()
        cluster.host.close()

    return lambda test, *cpus: asyncio.run(run(test, cpus))


async def lease(raylet, name, grant_or_reject=False):
    spec = {"lease_id": name, "actor_id": name, "required_resources": {"CPU": 1}}
    request = node_manager.RequestWorkerLeaseRequest(
        lease_spec=spec, grant_or_reject=grant_or_reject
    )
    reply = await raylet.leases.request(request.SerializeToString())
    return node_manager.RequestWorkerLeaseReply.FromString(reply)


def test_leases_spill_where_the_views_show_room_and_a_full_node_rejects(with_raylets):
    async def test(head, first, second):
        head.follow_views()
        view = first.syncer._view().SerializeToString()
        head.syncer.views.receive(first.id, view)
        assert (await lease(head, b"a")).retry_at_raylet_address == first.address
        waiting = asyncio.create_task(lease(head, b"b"))
        await asyncio.sleep(0.01)
        assert not waiting.done(), "the second has room, but the head was not told"
        head.syncer.views.receive(second.id, view)
        assert (await waiting).retry_at_raylet_address == second.address
        granted = await lease(first, b"a", grant_or_reject=True)
        assert granted.worker_address.node_id == first.id
        assert await lease(first, b"a", grant_or_reject=True) == granted
        assert (await lease(first, b"c", grant_or_reject=True)).rejected

    with_raylets(test, 0, 1, 1)


def test_a_queued_lease_is_demand_until_it_is_cancelled_or_a_worker_exits(with_raylets):
    async def test(raylet):
        worker_id = (await lease(raylet, b"a")).worker_address.worker_id
        cancelled, patient = (asyncio.create_task(lease(raylet, name)) for name in (b"b", b"c"))
        for _ in range(3):
            await asyncio.sleep(0)
        [demand] = raylet.resources_data().resource_load_by_shape.resource_demands
        assert (demand.shape, demand.num_ready_requests_queued) == ({"CPU": 1}, 2)

        raylet.leases.cancel(
            node_manager.CancelWorkerLeaseRequest(lease_id=b"b").SerializeToString()
        )
        assert (await cancelled).canceled
        kill = node_manager.KillLocalActorRequest(worker_id=worker_id)
        raylet.leases.kill_actor(kill.SerializeToString())
        assert (await patient).HasField("worker_address")
        assert raylet.cluster.exits_reported == 1

    with_raylets(test, 1)


def test_a_prepare_takes_all_bundles_or_none():
    ledger = Ledger({"CPU": 3}, lambda: None)

    assert not ledger.prepare({(GROUP, 0): {"CPU": 2}, (GROUP, 1): {"CPU": 2}})
    assert ledger.is_idle
    assert ledger.prepare({(GROUP, 0): {"CPU": 2}})
    assert ledger.prepare({(GROUP, 0): {"CPU": 2}})
    assert ledger.available == {"CPU": 1}


def test_committed_bundles_show_as_group_resources_until_removed():
    ledger = Ledger({"CPU": 1}, lambda: None)
    keys = [(GROUP, 0), (GROUP, 1)]
    ledger.prepare({key: {"CPU": 0.1} for key in keys})
    for key in keys * 2:
        ledger.commit(key)

    assert ledger.available["CPU"] == 0.8
    assert ledger.total[f"CPU_group_{GROUP.hex()}"] == 0.2
    assert ledger.total[f"bundle_group_1_{GROUP.hex()}"] == 1000
    for key in keys:
        ledger.remove(key)
    assert ledger.total == ledger.available == {"CPU": 1}

from types import SimpleNamespace

from gcs.memory.ledger import Ledger
from gcs.protos.syncer_pb2 import RaySyncMessage, RaySyncMessageBatch, ResourceViewSyncMessage
from gcs.settings.ray_config import RayConfig
from gcs.tables.syncer import Link, Syncer


def test_a_round_keeps_few_bytes_in_flight_and_does_not_wait_for_frozen_raylets():
    timers, written = [], []
    clock = SimpleNamespace(
        monotonic=lambda: 0, call_later=lambda _, run: timers.append(run) or run
    )
    alive = {bytes([number]) * 28: SimpleNamespace(connected=print) for number in range(10)}
    nodes = SimpleNamespace(alive=alive, is_dead=lambda node_id: False)
    env = SimpleNamespace(clock=clock, ray=RayConfig(), ledger=Ledger())
    syncer = Syncer(env, nodes, lambda node_id, view: None)
    for node_id in alive:
        outlet = SimpleNamespace(
            peer=bytes, write=lambda _, node_id=node_id: written.append(node_id)
        )
        syncer.attach(Link(syncer, node_id, outlet))
    sender, *others = alive
    view = ResourceViewSyncMessage(node_activity=["x" * (1 << 20)]).SerializeToString()
    batch = RaySyncMessageBatch(messages=[RaySyncMessage(node_id=sender, sync_message=view)])

    syncer.receive(sender, batch)
    timers.pop()()
    assert written == others[:2]
    assert env.ledger.usage()["syncer"].bytes > 4 << 20

    syncer.links[others[0]].written()
    assert written == others[:3]

    while timers:
        timers.pop()()
    assert written == others

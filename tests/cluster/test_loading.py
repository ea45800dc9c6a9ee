"""`load` only reads, even a store that needs repairs: each simulated start asserts that."""

from gcs.ports.keys import CLUSTER_ID_KEY, JOB_COUNTER_KEY
from gcs.ports.store import Table
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.own_pb2 import PinRow


def test_repairs_wait_for_the_resumption(stage):
    stage.node(CPU=1)
    actor, store = stage.actor({"CPU": 1}), stage.server.store
    dead_node = GcsNodeInfo(node_id=b"n" * 28, state="DEAD", end_time_ms=stage.server.now_ms())
    store.put(Table.NODES, dead_node.node_id, dead_node.SerializeToString())
    store.put(Table.WORKERS, b"w" * 28, b"\xff")
    store.put(Table.META, JOB_COUNTER_KEY, b"many")
    store.put(Table.KV, CLUSTER_ID_KEY, b"short")
    store.put(Table.KV, b"gcs://package", b"zip")
    store.put(Table.PINS, b"gcs://package", PinRow(expires_ms=1).SerializeToString())
    store.put(Table.BACKLOG, b"1", b"message")
    store.put(Table.ACTOR_SPECS, b"a" * 16, b"")
    store.delete(Table.ACTOR_SPECS, actor.id)
    stage.on_commit.clear(), stage.on_kill.clear()  # The invariants would object to this store.
    stage.run()

    stage.restart()
    stage.run()

    store = stage.server.store
    assert [key.partition(b"/")[0] for key in store.keys(Table.QUARANTINE)] == [
        b"kv",
        b"meta",
        b"workers",
    ]
    assert store.history_usage(Table.NODES).entries == 1
    assert store.get(Table.KV, CLUSTER_ID_KEY) == stage.cluster.id != b"short"
    assert stage.cluster.jobs.next_number() > int.from_bytes(stage.driver.job_id, "little")
    assert not store.keys(Table.BACKLOG) + store.keys(Table.ACTOR_SPECS) + store.keys(Table.PINS)
    assert (actor.state, stage.cluster.runtime_envs.unused.entries) == ("DEAD", 1)

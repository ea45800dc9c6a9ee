"""Who is sent whose resource view, and when. The raylets here have nothing but their stream."""

import pytest

from gcs.cluster.nodes.syncer import SyncStream
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.protos.syncer_pb2 import COMMANDS, RaySyncMessageBatch, ResourceViewSyncMessage
from tests.simulation.world import World

BUDGET = 64 << 10


class Peer:
    def __init__(self, world):
        self.world, self.id = world, world.new_id(28)
        self.version, self.layout, self.layout_version = -1, {"resources_total": {"CPU": 8}}, 0
        self.seconds_to_read, self.largest_batch = 0.001, 0
        info = GcsNodeInfo(node_id=self.id, node_manager_address="sim")
        world.cluster.view.add_node(world.cluster.nodes.register(info, b""))
        self.connect()

    def connect(self):
        self.known, self.received_bytes, self.writes, self.is_writing = {}, 0, 0, False
        self.stream = SyncStream(self.world.cluster.syncer, self.id, self)
        self.world.cluster.syncer.attach(self.stream)
        self.report()

    def report(self, **layout):
        self.version += 1
        if layout:
            self.layout, self.layout_version = self.layout | layout, self.version
        view = ResourceViewSyncMessage(
            resources_available={"CPU": self.version % 8}, node_activity=["x" * 900], **self.layout
        )
        self.send(version=self.version, sync_message=view.SerializeToString())

    def send(self, **fields):
        batch = RaySyncMessageBatch(messages=[{"node_id": self.id, **fields}])
        self.stream.received(batch.SerializeToString())

    def has_last_view_of(self, other):
        return self.known.get((other.id, 0)) == other.version

    def has_layout_of(self, other):
        return self.known.get((other.id, 0), -1) >= other.layout_version

    def peer(self):
        return self.id

    def close(self, code, details):
        self.world.cluster.syncer.streams[self.id].closed()

    def write(self, batch):
        def written(stream=self.stream):
            if stream is self.stream:
                self.is_writing = False
                stream.written()

        assert batch and not self.is_writing
        self.is_writing, self.writes = True, self.writes + 1
        self.received_bytes += len(batch)
        self.largest_batch = max(self.largest_batch, len(batch))
        for message in RaySyncMessageBatch.FromString(batch).messages:
            key = message.node_id, message.message_type
            assert message.node_id != self.id
            assert message.version > self.known.get(key, -1), "A raylet warns of a repeat"
            self.known[key] = message.version
        self.world.later(self.seconds_to_read, written)


def cluster_of(count, seed=0, **settings):
    world = World(seed, **settings)
    peers = [Peer(world) for _ in range(count)]
    world.run(60)
    return world, peers


def keep_busy(world, peers, seconds):
    for _ in range(round(10 * seconds)):
        for each in peers:
            each.report()
        world.run(0.1)


def all_have(peers, news):
    return all(news(each, other) for each in peers for other in peers if other is not each)


def test_below_the_budget_a_change_goes_out_at_once():
    world, (sender, *others) = cluster_of(30)

    sender.report()
    world.run(0.0001)

    assert all(each.has_last_view_of(sender) for each in others)


def test_a_busy_server_writes_less_often_except_to_a_raylet_that_places_work():
    world, (working, idle, *others) = cluster_of(100)
    world.cluster.syncer.note_work_on(working.id)

    def writes_in_two_seconds():
        before = working.writes, idle.writes
        for each in others[:40] * 5:
            each.report()
            world.run(0.01)
        return working.writes - before[0], idle.writes - before[1]

    assert writes_in_two_seconds() == pytest.approx((200, 2 / 0.035), rel=0.1)
    world.server.busy_share = 0.9
    assert writes_in_two_seconds() == pytest.approx((200, 2 / 0.08), rel=0.1)


@pytest.mark.parametrize(("limit", "views_in_each"), [(4500, 4), (10, 1)])
def test_many_views_go_out_in_several_writes(monkeypatch, limit, views_in_each):
    monkeypatch.setattr("gcs.cluster.nodes.sync_messages._BATCH_BYTES", limit)
    monkeypatch.setattr("gcs.cluster.nodes.sync_log._BLOCK_FRAMES", 1)
    world, peers = cluster_of(20)
    keep_busy(world, peers[:12], 1)

    peers.append(newcomer := Peer(world))
    world.run(1)

    assert all_have(peers, Peer.has_last_view_of)
    assert newcomer.writes == 32 / views_in_each
    assert max(each.largest_batch for each in peers) // 950 == views_in_each
    assert world.cluster.syncer.relay.writing_bytes == 0


def test_usage_keeps_to_the_budget_is_shared_evenly_and_arrives_in_the_end():
    world, peers = cluster_of(20, view_bandwidth=BUDGET)
    before = sum(each.received_bytes for each in peers), [each.writes for each in peers]

    keep_busy(world, peers, 20)

    sent = sum(each.received_bytes for each in peers) - before[0]
    assert sent == pytest.approx(20 * BUDGET, rel=0.04)
    turns = [each.writes - earlier for each, earlier in zip(peers, before[1], strict=True)]
    assert max(turns) - min(turns) <= 1
    assert world.run_until(lambda: all_have(peers, Peer.has_last_view_of), 10)


@pytest.mark.parametrize(
    "change",
    [
        {"resources_total": {"CPU": 8, "CPU_group_0": 1}},
        {"labels": {"zone": "a"}},
        {"is_draining": True},
    ],
)
def test_a_layout_does_not_wait_for_the_budget(change):
    world, peers = cluster_of(20, view_bandwidth=BUDGET)
    keep_busy(world, peers, 2)

    peers[0].report(**change)
    peers[0].report()
    world.run(0.26)

    assert all_have(peers, Peer.has_layout_of)
    assert not all_have(peers, Peer.has_last_view_of)


def test_nor_does_a_new_node_or_a_command():
    world, peers = cluster_of(20, view_bandwidth=BUDGET)
    keep_busy(world, peers, 2)

    newcomer = Peer(world)
    newcomer.send(message_type=COMMANDS)
    world.run(0.26)

    assert all(newcomer.has_last_view_of(each) for each in peers)
    assert all(each.has_last_view_of(newcomer) for each in peers)
    assert all((newcomer.id, COMMANDS) in each.known for each in peers)


def test_a_raylet_that_places_work_gets_half_of_the_budget_for_a_while():
    world, (working, *others) = cluster_of(20, view_bandwidth=BUDGET)

    def its_share(seconds):
        before = working.received_bytes
        keep_busy(world, others, seconds)
        return (working.received_bytes - before) / (seconds * BUDGET)

    world.cluster.syncer.note_work_on(working.id)

    assert its_share(30) == pytest.approx(0.5, abs=0.05)
    assert its_share(30) == pytest.approx(1 / 20, abs=0.03)


def test_working_raylets_that_keep_the_server_busy_hold_up_no_layout(monkeypatch):
    def slow_write(peer, batch, write=Peer.write):
        world.now += 0.005
        write(peer, batch)

    world, peers = cluster_of(20)
    for each in peers[2:]:
        world.cluster.syncer.note_work_on(each.id)
    monkeypatch.setattr(Peer, "write", slow_write)
    keep_busy(world, peers, 1)

    peers[0].report(is_draining=True)
    for _ in range(100):
        peers[2].report()
        world.run(0.01)

    assert peers[1].has_layout_of(peers[0])


@pytest.mark.parametrize("seed", range(20))
def test_whatever_happens_every_raylet_ends_with_every_last_view(seed):
    world, peers = cluster_of(8, seed, view_bandwidth=BUDGET << seed % 4)
    draw = world.random
    for _ in range(400):
        peer = draw.choice(peers)
        match draw.randrange(12):
            case 0:
                peer.report(labels={"step": str(peer.version)})
            case 1:
                peer.seconds_to_read = draw.choice([0.001, 0.05, 3])
            case 2:
                world.cluster.syncer.note_work_on(peer.id)
            case 3:
                peer.connect()
            case 4:
                world.cluster.syncer.remove_node(world.cluster.nodes.alive[peer.id])
                peers[peers.index(peer)] = Peer(world)
            case _:
                peer.report()
        world.run(draw.expovariate(100))

    world.run(10)
    assert all_have(peers, Peer.has_last_view_of)
    for peer in peers:
        world.cluster.syncer.remove_node(world.cluster.nodes.alive[peer.id])
    assert world.env.ledger.usage()["syncer"] == (0, 0)

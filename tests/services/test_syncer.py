import os
import queue

import pytest

from gcs.protos.syncer_pb2 import RaySyncMessage, RaySyncMessageBatch, ResourceViewSyncMessage
from tests.real_ray.harness.waiting import wait_until


class Raylet:
    def __init__(self, client):
        self.client, self.id = client, os.urandom(28)
        info = {"node_id": self.id, "node_manager_address": "127.0.0.1"}
        client.call("RegisterNode", node_info=info)
        self.connect()

    def connect(self):
        self.outbox = queue.SimpleQueue()
        self.stream = self.client.channel.stream_stream("/ray.rpc.syncer.RaySyncer/StartSync")(
            iter(self.outbox.get, None),
            metadata=[("node_id", self.id.hex()), *self.client.metadata * 2],
            timeout=30,
        )
        assert dict(self.stream.initial_metadata())["node_id"] == "0" * 56

    def report(self, version, cpus, padding=0):
        view = ResourceViewSyncMessage(resources_total={"CPU": cpus}, node_activity=["x" * padding])
        message = RaySyncMessage(
            version=version, node_id=self.id, sync_message=view.SerializeToString()
        )
        self.outbox.put(RaySyncMessageBatch(messages=[message]).SerializeToString())

    def receive(self):
        messages = RaySyncMessageBatch.FromString(next(self.stream)).messages
        return {(message.node_id, message.version) for message in messages}


@pytest.fixture
def join(client):
    raylets = []
    yield lambda: raylets.append(Raylet(client)) or raylets[-1]
    for raylet in raylets:
        raylet.outbox.put(None)


def total_cpus(client):
    reply = client.call("GetAllTotalResources")
    return sum(node.resources_total.get("CPU", 0) for node in reply.resources_list)


def test_a_view_reaches_the_others_and_a_newcomer_but_not_its_origin(join):
    first, second = join(), join()

    first.report(version=0, cpus=1)
    assert second.receive() == {(first.id, 0)}
    second.report(version=0, cpus=1)

    assert first.receive() == {(second.id, 0)}
    assert join().receive() == {(first.id, 0), (second.id, 0)}


def test_an_older_version_is_ignored(client, join):
    sender, listener = join(), join()
    sender.report(version=5, cpus=5)
    assert listener.receive() == {(sender.id, 5)}

    sender.report(version=4, cpus=4)
    sender.report(version=6, cpus=6)
    sender.report(version=2, cpus=2)

    assert listener.receive() == {(sender.id, 6)}
    assert total_cpus(client) == 6


def test_a_second_stream_replaces_the_first_and_may_count_from_zero(client, join):
    raylet = join()
    raylet.report(version=9, cpus=9)
    wait_until(lambda: total_cpus(client) == 9, "the view is applied")
    old_stream, old_outbox = raylet.stream, raylet.outbox

    raylet.connect()
    raylet.report(version=0, cpus=1)

    assert old_stream.code().name == "OK"
    wait_until(lambda: total_cpus(client) == 1, "the new view is applied")
    old_outbox.put(None)


def test_a_malformed_message_ends_only_its_own_stream(join):
    broken, sender, listener = join(), join(), join()

    broken.outbox.put(b"\x0a\xff")
    assert broken.stream.code().name == "INVALID_ARGUMENT"
    sender.report(version=0, cpus=1)

    assert listener.receive() == {(sender.id, 0)}


def test_a_dead_nodes_stream_and_view_go_with_it(client, join):
    raylet = join()
    raylet.report(version=0, cpus=1)
    wait_until(lambda: total_cpus(client) == 1, "the view is applied")

    client.call("UnregisterNode", node_id=raylet.id)

    assert raylet.stream.code().name == "UNAVAILABLE"
    assert client.status()["accounts"]["syncer"] == {"entries": 0, "bytes": 0}


def test_raylets_that_do_not_read_hold_up_no_other_and_later_get_the_newest_view(client, join):
    frozen = [join() for _ in range(8)]
    sender, listener = join(), join()

    for version in range(10):  # Each is more than a stream's window, and half of a round's bytes.
        sender.report(version, cpus=1, padding=1 << 20)
        assert listener.receive() == {(sender.id, version)}

    # One write for each of them, and the view itself.
    assert client.status()["accounts"]["syncer"]["bytes"] < (2 * len(frozen) + 4) << 20
    for raylet in frozen:
        while raylet.receive() != {(sender.id, 9)}:
            pass

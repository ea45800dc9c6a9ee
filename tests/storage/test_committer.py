"""The order of saving and sending, on a store in memory."""

import pytest

from gcs.ports.peers import CallKind
from gcs.ports.store import Table
from gcs.storage.committer import Committer
from gcs.storage.schema import open_database
from gcs.storage.sqlite_store import SqliteStore


@pytest.fixture
def store():
    return SqliteStore(open_database(":memory:", durable=False))


@pytest.fixture
def committer(store):
    return Committer(store, call_soon=lambda action: None)


@pytest.fixture
def mirror():
    return SlowMirror()


@pytest.fixture
def mirrored(store, mirror):
    return Committer(store, lambda action: None, mirror)


class SlowMirror:
    def __init__(self):
        self.unconfirmed = []

    def submit(self, changes, saved):
        self.unconfirmed.append(saved)
        return True


def test_the_rows_of_a_step_commit_once_and_before_its_effects(store, committer):
    open_when_sent = []
    store.put(Table.ACTOR_SPECS, b"id", b"spec")
    committer.after_commit(lambda: open_when_sent.append(store.connection.in_transaction))
    store.put(Table.ACTORS, b"id", b"row")
    assert open_when_sent == []

    committer.flush()

    assert (open_when_sent, committer.commits) == ([False], 1)


def test_calls_to_peers_keep_their_order_and_follow_the_replies_of_their_step(
    store, mirrored, mirror
):
    committer, sent = mirrored, []
    store.put(Table.KV, b"key", b"")
    for name in ("remove", "prepare"):
        committer.hold_call(CallKind.COMMAND, lambda name=name: sent.append(name))
        committer.after_commit(lambda: sent.append("reply"))
    committer.flush()
    assert sent == []

    mirror.unconfirmed[0]()

    assert sent == ["reply", "reply", "remove", "prepare"]


def test_with_a_mirror_reads_are_answered_at_once_and_the_rest_in_order(store, mirrored, mirror):
    committer, sent = mirrored, []
    for name, writes in (("first", True), ("repeat of the first", False), ("second", True)):
        if writes:
            store.put(Table.KV, name.encode(), b"")
        committer.after_commit(lambda name=name: sent.append(name))
        committer.after_local_commit(lambda: sent.append("read"))
        committer.flush()
    assert (sent, committer.held) == (["read"] * 3, 3)

    mirror.unconfirmed[0]()
    assert sent[3:] == ["first", "repeat of the first"]
    mirror.unconfirmed[1]()
    assert (sent[5:], committer.held) == (["second"], 0)

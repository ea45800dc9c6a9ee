"""Who listens to what."""

import math
from collections.abc import Callable, Collection

from gcs.base import ids
from gcs.base.errors import CallError, GrpcCode
from gcs.base.holdings import RAM, Account
from gcs.cluster.pubsub.backlog import Envelope
from gcs.cluster.rows import RowLoader
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.protos.own_pb2 import SubscriberRow

_SUBSCRIBER_BYTES = 800
SUBSCRIPTION_BYTES = 380


def topic(channel: int, key: bytes = b"") -> bytes:
    """With no key, the whole channel."""
    return channel.to_bytes() + key


class Subscriber:
    __slots__ = (
        "due_id",
        "id",
        "job_id",
        "last_seen",
        "owner_id",
        "peer",
        "poll",
        "queue",
        "topics",
        "widened",
    )

    def __init__(self, subscriber_id: bytes, now: float) -> None:
        self.id = self.owner_id = subscriber_id
        self.topics: set[bytes] = set()
        self.widened = b""
        """The channels that it gets whole, since it asked for too many of their keys."""
        self.queue: list[Envelope] = []
        self.poll: Reply | None = None
        self.last_seen = now
        self.peer = self.job_id = b""
        self.due_id = 0
        """Its messages up to this sequence id may go out now. Later ones wait for their round."""

    def mark_due(self) -> None:
        if self.queue:
            self.due_id = self.queue[-1].sequence_id


class Subscribers:
    def __init__(self, env: Environment, name: str) -> None:
        self._env = env
        self._row_prefix = name.encode() + b"/"
        self._account = Account(RAM, f"{name}_subscribers")
        self.by_id: dict[bytes, Subscriber] = {}
        self.by_topic: dict[bytes, dict[Subscriber, None]] = {}
        self._by_owner: dict[bytes, list[Subscriber]] = {}
        self.subscriptions = 0
        env.ledger.keep_compact(self.by_id, self.by_topic, self._by_owner)

    @property
    def memory_bytes(self) -> int:
        return len(self.by_id) * _SUBSCRIBER_BYTES + self.subscriptions * SUBSCRIPTION_BYTES

    def load(self, loader: RowLoader) -> None:
        loader.read(Table.SUBSCRIBERS, SubscriberRow, self._load_row)

    def get_or_add(
        self, subscriber_id: bytes, allowance: Callable[[], float] = lambda: 0
    ) -> Subscriber:
        """`allowance` says how far beyond MAX_SUBSCRIBERS this one is still taken."""
        if subscriber := self.by_id.get(subscriber_id):
            return subscriber
        ids.require(subscriber_id, ids.SUBSCRIBER, "subscriber_id")
        limit = self._env.settings.max_subscribers
        if len(self.by_id) >= limit and len(self.by_id) >= limit + allowance():
            raise CallError(GrpcCode.UNAVAILABLE, f"MAX_SUBSCRIBERS is reached: there are {limit}.")
        subscriber = Subscriber(subscriber_id, self._env.clock.monotonic())
        self.by_id[subscriber_id] = subscriber
        self._by_owner.setdefault(subscriber_id, []).append(subscriber)
        return subscriber

    def owned_by(self, owner_id: bytes) -> Collection[Subscriber]:
        return tuple(self._by_owner.get(owner_id, ()))

    def set_owner(self, subscriber: Subscriber, owner_id: bytes) -> None:
        if owner_id != subscriber.owner_id:
            self._disown(subscriber)
            subscriber.owner_id = owner_id
            self._by_owner.setdefault(owner_id, []).append(subscriber)

    def set_job(self, subscriber: Subscriber, job_id: bytes) -> None:
        """Whom its subscriptions are charged to."""
        if job_id != subscriber.job_id:
            self._charge(subscriber, -len(subscriber.topics))
            subscriber.job_id = job_id
            self._charge(subscriber, len(subscriber.topics))

    def subscribe(self, subscriber: Subscriber, name: bytes) -> None:
        if name not in subscriber.topics:
            subscriber.topics.add(name)
            self.by_topic.setdefault(name, {})[subscriber] = None
            self._charge(subscriber, 1)

    def unsubscribe(self, subscriber: Subscriber, name: bytes) -> None:
        if name in subscriber.topics:
            subscriber.topics.remove(name)
            del self.by_topic[name][subscriber]
            if not self.by_topic[name]:
                del self.by_topic[name]
            self._charge(subscriber, -1)

    def save(self, subscriber: Subscriber) -> None:
        """Ray's Python subscribers listen to whole channels, and only ask once. Those that
        listen to keys are C++, and ask again when told of a restart."""
        key = self._row_prefix + subscriber.id
        if channels := sorted(name[0] for name in subscriber.topics if len(name) == 1):
            row = SubscriberRow(owner_id=subscriber.owner_id, channels=channels)
            self._env.store.put(Table.SUBSCRIBERS, key, row.SerializeToString())
        else:
            self._env.store.delete(Table.SUBSCRIBERS, key)

    def widen(self, subscriber: Subscriber, channel: bytes) -> Steps:
        subscriber.widened += channel
        self.subscribe(subscriber, channel)
        for name in list(subscriber.topics):
            if name.startswith(channel) and name != channel:
                self.unsubscribe(subscriber, name)
            yield

    def remove(self, subscriber: Subscriber) -> Steps:
        self._disown(subscriber)
        del self.by_id[subscriber.id]
        self._env.store.delete(Table.SUBSCRIBERS, self._row_prefix + subscriber.id)
        for name in list(subscriber.topics):
            self.unsubscribe(subscriber, name)
            yield

    def _charge(self, subscriber: Subscriber, count: int) -> None:
        self.subscriptions += count
        self._env.holdings.charge(
            subscriber.job_id, self._account, count, count * SUBSCRIPTION_BYTES
        )

    def _disown(self, subscriber: Subscriber) -> None:
        siblings = self._by_owner[subscriber.owner_id]
        siblings.remove(subscriber)
        if not siblings:
            del self._by_owner[subscriber.owner_id]

    def _load_row(self, key: bytes, row: SubscriberRow) -> None:
        if not key.startswith(self._row_prefix):
            return
        if not all(0 <= channel < 256 for channel in row.channels):
            raise ValueError("it names no known channel")
        subscriber = self.get_or_add(key.removeprefix(self._row_prefix), lambda: math.inf)
        self.set_owner(subscriber, row.owner_id)
        for channel in row.channels:
            self.subscribe(subscriber, topic(channel))

"""One of the two publishers. A message is kept until a later poll acknowledges it."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from functools import partial
from operator import attrgetter

from gcs.base import ids
from gcs.base.ledger import Usage
from gcs.base.wire import Field
from gcs.cluster.pubsub.backlog import Backlog, Envelope
from gcs.cluster.pubsub.rounds import BROADCAST_THRESHOLD, Rounds
from gcs.cluster.pubsub.subscribers import Subscriber, Subscribers, topic
from gcs.cluster.rows import RowLoader
from gcs.ports.environment import Environment
from gcs.ports.outbox import Effect
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.protos import pubsub_pb2 as pb

log = logging.getLogger(__name__)

PAYLOAD_FIELDS: dict[int, str] = {
    pb.GCS_ACTOR_CHANNEL: "actor_message",
    pb.GCS_JOB_CHANNEL: "job_message",
    pb.GCS_NODE_INFO_CHANNEL: "node_info_message",
    pb.GCS_WORKER_DELTA_CHANNEL: "worker_delta_message",
    pb.RAY_ERROR_INFO_CHANNEL: "error_info_message",
    pb.RAY_LOG_CHANNEL: "log_batch_message",
    pb.RAY_NODE_RESOURCE_USAGE_CHANNEL: "node_resource_usage_message",
    pb.GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL: "node_address_and_liveness_message",
}
_PAYLOADS = {channel: Field(pb.PubMessage, name) for channel, name in PAYLOAD_FIELDS.items()}
_CHANNEL = Field(pb.PubMessage, "channel_type")
_KEY = Field(pb.PubMessage, "key_id")
_SEQUENCE_ID = Field(pb.PubMessage, "sequence_id")
_MESSAGES = Field(pb.GcsSubscriberPollReply, "pub_messages")
_PUBLISHER_ID = Field(pb.GcsSubscriberPollReply, "publisher_id")
_REPLY_BYTES = 1 << 20
_DEAD_RAYLET_GRACE_SECONDS = 1.0
_SUBSCRIPTIONS_WHEN_SHORT = 16
_DISCARDED_AT_ONCE = 32
_NODE_ADDRESSES = topic(pb.GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL)
_sequence_id = attrgetter("sequence_id")


class Publisher:
    def __init__(
        self,
        env: Environment,
        name: str,
        backlog: Backlog,
        on_loss: Callable[[Subscriber], object] = lambda subscriber: None,
        hold: Callable[[Effect], object] | None = None,
    ) -> None:
        """`on_loss` is told of a subscriber that lost its queue. `hold` runs each publication
        later, once a second store has the rows too."""
        self._env = env
        self._backlog = backlog
        self._subscribers = Subscribers(env, name)
        self.id = env.random_bytes(ids.SUBSCRIBER)
        self._signature = _PUBLISHER_ID.frame(self.id)
        self._last_sequence_id = 0
        self._queued = self._queues_being_discarded = 0
        self._rounds = Rounds(env.clock, self._answer_polls)
        self._on_loss = on_loss
        self._hold = hold
        env.ledger.open(f"{name}_subscribers", self._subscriber_usage)
        env.ledger.open(f"{name}_messages", self._message_usage, shed=backlog.shed)
        env.ledger.keep_compact(*backlog.indexes)

    @property
    def dropped(self) -> int:
        return self._backlog.dropped

    def load(self, loader: RowLoader) -> None:
        self._subscribers.load(loader)

    def is_subscriber(self, subscriber_id: bytes) -> bool:
        return subscriber_id in self._subscribers.by_id

    def polling(self) -> Iterator[Subscriber]:
        return (each for each in self._subscribers.by_id.values() if each.poll is not None)

    def has_subscribers(self, channel: int, key: bytes) -> bool:
        """Whether anyone would get such a message, so that building it can be skipped."""
        by_topic = self._subscribers.by_topic
        return topic(channel) in by_topic or topic(channel, key) in by_topic

    def has_subscriber_on(self, peer: bytes, channel: int) -> bool:
        newest_first = reversed(self._subscribers.by_topic.get(topic(channel), {}))
        return any(each.peer == peer for each in newest_first)

    def publish(self, channel: int, key: bytes, payload: bytes) -> None:
        if self._hold is None:
            self._deliver(channel, key, payload)
        else:
            self._hold(partial(self._deliver, channel, key, payload))

    def end_topic(self, channel: int, key: bytes) -> None:
        """Nothing more will be published of this key, so its subscriptions end."""
        if self._hold is None:
            self._end_topic(topic(channel, key))
        else:
            self._hold(partial(self._end_topic, topic(channel, key)))

    def _end_topic(self, name: bytes) -> None:
        for subscriber in list(self._subscribers.by_topic.get(name, ())):
            self._subscribers.unsubscribe(subscriber, name)

    def _deliver(self, channel: int, key: bytes, payload: bytes) -> None:
        by_topic = self._subscribers.by_topic
        audience = by_topic.get(topic(channel))
        if key and (keyed := by_topic.get(topic(channel, key))):
            audience = audience | keyed if audience else keyed
        if not audience:
            return
        envelope = self._wrap(channel, key, payload, len(audience))
        if envelope.size > self._env.ray.max_grpc_message_size - len(self._signature):
            log.warning("Dropped a message of %d bytes: no client could take it.", envelope.size)
            self._backlog.dropped += 1
            return
        if channel == pb.RAY_LOG_CHANNEL:
            envelope.job_id = ids.parse_job(key.decode(errors="replace"))
        self._backlog.add(envelope, important=channel == pb.RAY_ERROR_INFO_CHANNEL)
        self._queued += len(audience)
        for subscriber in audience:
            subscriber.queue.append(envelope)
        for subscriber in () if self._backlog.is_lossless else audience:
            if not len(subscriber.queue) % 1024:
                self._forget_lost(subscriber)
        if len(audience) > BROADCAST_THRESHOLD and self._backlog.is_lossless:
            self._rounds.add_to_round(audience)
        else:
            self._rounds.add_urgent(audience)
        while self._backlog.overflow and not self._queues_being_discarded:
            self._drop_queue_of_slowest()

    def command(
        self,
        subscriber_id: bytes,
        owner_id: bytes,
        changes: list[tuple[bytes, bool]],
        peer: bytes,
        *,
        has_room: bool,
        allowance: Callable[[], int],
    ) -> None:
        """Apply (topic, wanted) pairs in order.

        Ray's client does not act on a refusal, but it ignores messages that it did not ask for. So
        past its limit a subscriber gets the whole channel.
        """
        subscribers = self._subscribers
        subscriber = subscribers.get_or_add(subscriber_id, allowance)
        limit = self._env.settings.max_subscriptions if has_room else _SUBSCRIPTIONS_WHEN_SHORT
        subscriber.last_seen, subscriber.peer = self._env.clock.monotonic(), peer
        subscribers.set_owner(subscriber, owner_id or subscriber.owner_id)
        subscribers.set_job(subscriber, self._env.clients.job_of(peer))
        for name, wanted in changes:
            if not wanted:
                subscribers.unsubscribe(subscriber, name)
                subscriber.widened = (
                    subscriber.widened.replace(name, b"") if len(name) == 1 else subscriber.widened
                )
            elif name in subscriber.topics or name[:1] in subscriber.widened:
                continue
            elif len(name) == 1 or len(subscriber.topics) < limit:
                subscribers.subscribe(subscriber, name)
            else:
                self._env.counters["subscriptions_widened"] += 1
                self._env.resumable.run(subscribers.widen(subscriber, name[:1]))
        names_channel = any(len(name) == 1 for name, _ in changes)
        if names_channel:
            subscribers.save(subscriber)
        has_left = names_channel and not subscriber.topics and subscriber.poll is None
        if has_left or _is_unused(subscriber):
            self._remove(subscriber)

    def poll(self, request: pb.GcsSubscriberPollRequest, call: Reply) -> None:
        subscriber = self._subscribers.get_or_add(request.subscriber_id)
        subscriber.last_seen, subscriber.peer = self._env.clock.monotonic(), call.peer()
        if subscriber.queue and request.publisher_id == self.id:
            done = bisect_right(
                subscriber.queue, request.max_processed_sequence_id, key=_sequence_id
            )
            self._discard(subscriber.queue[:done])
            del subscriber.queue[:done]
        self._answer_empty(subscriber)
        is_due = subscriber.queue and subscriber.queue[0].sequence_id <= subscriber.due_id
        if is_due and (frames := self._next_frames(subscriber)):
            call.send(b"".join([*frames, self._signature]))
            return
        call.park(lambda: self._poll_abandoned(subscriber))
        subscriber.poll = call

    def is_listening(self, owner_id: bytes, since: float) -> bool:
        owned = self._subscribers.owned_by(owner_id)
        return any(each.poll is not None or each.last_seen > since for each in owned)

    def owner_ended(self, owner_id: bytes) -> None:
        for subscriber in self._subscribers.owned_by(owner_id):
            self._remove(subscriber)

    def remove_raylet_on(self, peer: bytes) -> None:
        """A node has died. Its raylet subscribed under a random id, so only the connection and
        the channels tell which subscriber is its. It gets a moment to hear of its own death."""
        for subscriber in self._subscribers.by_topic.get(topic(pb.GCS_WORKER_DELTA_CHANNEL), ()):
            if subscriber.peer == peer and _NODE_ADDRESSES in subscriber.topics:
                self._env.clock.call_later(
                    _DEAD_RAYLET_GRACE_SECONDS, partial(self._flush_and_remove, subscriber)
                )

    def sweep(self, is_alive: Callable[[bytes], bool | None]) -> Steps:
        """`is_alive` tells of an owner, or gives None if it does not know it."""
        now = self._env.clock.monotonic()
        timeout = self._env.ray.subscriber_timeout_ms / 1000
        for subscriber in list(self._subscribers.by_id.values()):
            yield
            if self._subscribers.by_id.get(subscriber.id) is not subscriber:
                continue
            silence = now - subscriber.last_seen
            if subscriber.poll is not None:
                if silence > timeout:
                    self._answer_empty(subscriber)
                continue
            alive = is_alive(subscriber.owner_id)
            if _is_unused(subscriber) or alive is False or (not alive and silence > timeout):
                self._remove(subscriber)
            else:
                self._forget_lost(subscriber)

    def _wrap(self, channel: int, key: bytes, payload: bytes, holders: int) -> Envelope:
        self._last_sequence_id += 1
        head = (
            _CHANNEL.integer(channel)
            + _KEY.frame(key)
            + _SEQUENCE_ID.integer(self._last_sequence_id)
            + _PAYLOADS[channel].header(len(payload))
        )
        frame = b"".join((_MESSAGES.header(len(head) + len(payload)), head, payload))
        return Envelope(self._last_sequence_id, frame, holders)

    def _answer_polls(self, answerable: Collection[Subscriber]) -> None:
        now = self._env.clock.monotonic()
        last_queue, reply = None, b""
        for subscriber in answerable:
            if subscriber.poll is None:
                continue
            if subscriber.queue != last_queue:  # Most subscribers get the very same reply.
                last_queue, frames = subscriber.queue, self._next_frames(subscriber)
                reply = b"".join([*frames, self._signature]) if frames else b""
            if reply:
                call, subscriber.poll = subscriber.poll, None
                subscriber.last_seen = now
                call.send(reply)

    def _answer_empty(self, subscriber: Subscriber) -> None:
        if subscriber.poll is not None:
            call, subscriber.poll = subscriber.poll, None
            subscriber.last_seen = self._env.clock.monotonic()
            call.send(self._signature)

    def _next_frames(self, subscriber: Subscriber) -> list[bytes]:
        frames: list[bytes] = []
        room = min(_REPLY_BYTES, self._env.ray.max_grpc_message_size - len(self._signature))
        most = self._env.ray.publish_batch_size
        for envelope in subscriber.queue:
            if frames and (envelope.size > room or len(frames) >= most):
                break
            if (frame := self._backlog.read(envelope)) is not None:
                frames.append(frame)
                room -= envelope.size
        return frames

    def _forget_lost(self, subscriber: Subscriber) -> None:
        queue, is_lost = subscriber.queue, self._backlog.is_lost
        # Old messages are dropped first, so two looks tell whether many were.
        if queue and (is_lost(queue[0]) or is_lost(queue[len(queue) // 2])):
            self._discard([envelope for envelope in queue if is_lost(envelope)])
            subscriber.queue = [envelope for envelope in queue if not is_lost(envelope)]

    def _discard(self, envelopes: list[Envelope]) -> None:
        self._queued -= len(envelopes)
        self._backlog.release(envelopes)

    def _poll_abandoned(self, subscriber: Subscriber) -> None:
        subscriber.poll = None
        subscriber.last_seen = self._env.clock.monotonic()
        if _is_unused(subscriber):
            self._remove(subscriber)

    def _flush_and_remove(self, subscriber: Subscriber) -> None:
        if self._subscribers.by_id.get(subscriber.id) is subscriber:
            self._answer_polls([subscriber])  # Its round may not have come.
            self._remove(subscriber)

    def _remove(self, subscriber: Subscriber) -> None:
        def steps() -> Steps:
            self._queues_being_discarded += 1
            yield from self._subscribers.remove(subscriber)
            self._queues_being_discarded -= 1
            yield from self._discard_queue(subscriber)

        self._answer_empty(subscriber)
        self._env.resumable.run(steps())

    def _discard_queue(self, subscriber: Subscriber) -> Steps:
        queue, subscriber.queue = subscriber.queue, []
        self._queues_being_discarded += 1
        for start in range(0, len(queue), _DISCARDED_AT_ONCE):
            self._discard(queue[start : start + _DISCARDED_AT_ONCE])
            yield
        self._queues_being_discarded -= 1

    def _drop_queue_of_slowest(self) -> None:
        behind = (each for each in self._subscribers.by_id.values() if each.queue)
        slowest = min(behind, key=lambda subscriber: subscriber.queue[0].sequence_id)
        log.error(
            "Subscriber %s of %s has not fetched %d messages, and %s. It loses them. A raylet, "
            "worker or driver is told to fetch the current state; restart any other process.",
            slowest.id.hex(),
            slowest.owner_id.hex(),
            len(slowest.queue),
            self._backlog.overflow,
        )
        self._env.counters["subscribers_overflowed"] += 1
        self._env.resumable.run(self._discard_queue(slowest))
        self._on_loss(slowest)

    def _subscriber_usage(self) -> Usage:
        return Usage(len(self._subscribers.by_id), self._subscribers.memory_bytes)

    def _message_usage(self) -> Usage:
        return Usage(self._backlog.count, self._backlog.memory_bytes + 8 * self._queued)


def _is_unused(subscriber: Subscriber) -> bool:
    """Its last subscription may have ended with a message that it has yet to fetch."""
    return not subscriber.topics and not subscriber.queue and subscriber.poll is None

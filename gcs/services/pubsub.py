"""The two publish/subscribe services."""

from collections.abc import Callable
from functools import partial

from gcs.base import ids
from gcs.base.clients import Clients
from gcs.base.errors import RayCode, RayStatusError
from gcs.base.sliced import Sliced
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.membership import Membership
from gcs.cluster.pubsub.publisher import PAYLOAD_FIELDS, Publisher
from gcs.cluster.pubsub.publishers import Publishers
from gcs.cluster.pubsub.subscribers import SUBSCRIPTION_BYTES, topic
from gcs.ports.admission import Budget
from gcs.ports.replies import Reply
from gcs.ports.resumable import ResumableWork
from gcs.protos import pubsub_pb2 as pb
from gcs.releases.profiles import Profile
from gcs.services.long_requests import ITEMS_AT_ONCE, serve_items
from gcs.transport.methods import Access, Method, Routes, ray_routes

_OBSERVABILITY_CHANNELS = frozenset(
    {pb.RAY_ERROR_INFO_CHANNEL, pb.RAY_LOG_CHANNEL, pb.RAY_NODE_RESOURCE_USAGE_CHANNEL}
)
_CONTROL_CHANNELS = frozenset(PAYLOAD_FIELDS) - _OBSERVABILITY_CHANNELS
_LONGEST_KEY = 256


def pubsub_routes(
    publishers: Publishers,
    actors: ActorTable,
    membership: Membership,
    budget: Budget,
    clients: Clients,
    resumable: ResumableWork,
    profile: Profile,
) -> Routes:
    def has_ended(channel: int, key: bytes) -> bool:
        """The client then looks its subject up, and learns of the end from that."""
        return channel == pb.GCS_ACTOR_CHANNEL and actors.is_destroyed(key)

    by_service: dict[str, dict[int, Publisher]] = {}  # A release may have one service for both.
    for name, channels, publisher in (
        (profile.control_pubsub_service, _CONTROL_CHANNELS, publishers.control),
        (profile.log_pubsub_service, _OBSERVABILITY_CHANNELS, publishers.logs),
    ):
        by_service.setdefault(name, {}).update(dict.fromkeys(channels, publisher))
    report = Method(
        partial(_report_job_error, publishers.logs),
        pb.ReportJobErrorRequest,
        access=Access.LOCAL,
        has_status_field=False,
    )
    routes = ray_routes(profile.job_error_service, ReportJobError=report)
    for name, by_channel in by_service.items():
        service = _PubSubService(by_channel, has_ended, membership, budget, clients, resumable)
        routes |= ray_routes(name, **service.methods())
    return routes


def _report_job_error(logs: Publisher, request: pb.ReportJobErrorRequest, call: Reply) -> bytes:
    error = request.job_error
    if len(error.job_id) not in (0, ids.JOB):
        raise _invalid(f"A job id has {ids.JOB} bytes, not {len(error.job_id)}.")
    key = (error.job_id or ids.nil(ids.JOB)).hex().encode()
    logs.publish(pb.RAY_ERROR_INFO_CHANNEL, key, error.SerializeToString())
    return b""


class _PubSubService:
    def __init__(
        self,
        by_channel: dict[int, Publisher],
        has_ended: Callable[[int, bytes], bool],
        membership: Membership,
        budget: Budget,
        clients: Clients,
        resumable: ResumableWork,
    ) -> None:
        self._resumable = resumable
        self._clients = clients
        self._by_channel = by_channel
        self._first, *self._others = dict.fromkeys(by_channel.values())
        self._has_ended = has_ended
        self._membership = membership
        self._budget = budget

    def methods(self) -> dict[str, Method]:
        return {
            "GcsPublish": Method(
                self._publish,
                pb.GcsPublishRequest,
                access=Access.LOCAL,
                uploads=True,
                lossy=True,
                has_status_field=False,
            ),
            "GcsSubscriberCommandBatch": Method(
                self._command,
                pb.GcsSubscriberCommandBatchRequest,
                access=Access.LOCAL,
                has_status_field=False,
            ),
            "GcsSubscriberPoll": Method(
                self._poll if self._others else self._first.poll,
                pb.GcsSubscriberPollRequest,
                access=Access.LOCAL,
                has_status_field=False,
            ),
        }

    def _publish(self, request: pb.GcsPublishRequest, call: Reply) -> bytes:
        for message in request.pub_messages:
            self._require_ours(message.channel_type, message.key_id)
            if message.WhichOneof("inner_message") != PAYLOAD_FIELDS[message.channel_type]:
                raise _invalid(f"The message does not suit channel {message.channel_type}.")
        for message in request.pub_messages:
            channel, key = message.channel_type, message.key_id
            if (publisher := self._by_channel[channel]).has_subscribers(channel, key):
                payload = getattr(message, PAYLOAD_FIELDS[channel]).SerializeToString()
                publisher.publish(channel, key, payload)
        return b""

    def _poll(self, request: pb.GcsSubscriberPollRequest, call: Reply) -> None:
        """It names no channel. But those who read logs subscribe before they poll."""
        known = (each for each in self._others if each.is_subscriber(request.subscriber_id))
        next(known, self._first).poll(request, call)

    def _command(self, request: pb.GcsSubscriberCommandBatchRequest, call: Reply) -> bytes | None:
        """After our restart, a driver names each of its actors in one request."""
        work = self._apply(request, call.peer())
        return serve_items(self._resumable, call, len(request.commands), work)

    def _apply(self, request: pb.GcsSubscriberCommandBatchRequest, peer: bytes) -> Sliced[None]:
        commands, publishers = request.commands, set()
        for command in commands:
            self._require_ours(command.channel_type, command.key_id)
            if command.WhichOneof("command_message_one_of") is None:
                raise _invalid("A command must subscribe or unsubscribe.")
            publishers.add(self._by_channel[command.channel_type])
            yield
        if len(publishers) > 1:
            raise _invalid("A subscriber listens to logs and errors, or to changes of state.")
        publisher, subscriber_id = next(iter(publishers), self._first), request.subscriber_id
        sender_id = ids.allow_empty(request.sender_id, ids.WORKER, "sender_id")
        self._clients.identify(peer, ids.job_of_driver(sender_id))  # As after our restart.
        size, job_id = len(commands) * SUBSCRIPTION_BYTES, self._clients.job_of(peer)
        has_room = self._budget.delay(size, job_id) is None
        allowance = partial(self._membership.subscriber_allowance, sender_id or subscriber_id, peer)
        for start in range(0, len(commands) or 1, ITEMS_AT_ONCE):
            changes = list(map(self._change, commands[start : start + ITEMS_AT_ONCE]))
            publisher.command(
                subscriber_id, sender_id, changes, peer, has_room=has_room, allowance=allowance
            )
            yield

    def _change(self, command: pb.Command) -> tuple[bytes, bool]:
        channel, key = command.channel_type, command.key_id
        wanted = command.HasField("subscribe_message") and not self._has_ended(channel, key)
        return topic(channel, key), wanted

    def _require_ours(self, channel: int, key: bytes) -> None:
        if channel not in self._by_channel:
            raise _invalid(f"Invalid channel type: this service does not have channel {channel}.")
        if len(key) > _LONGEST_KEY:
            raise _invalid(f"A key may have {_LONGEST_KEY} bytes, not {len(key)}.")


def _invalid(message: str) -> RayStatusError:
    return RayStatusError(RayCode.InvalidArgument, message)

"""A pub/sub client: one long poll, and one batch of commands in flight at a time."""

import asyncio
from collections.abc import Callable, Sequence

from benchmarks.fleet import protos, records
from benchmarks.fleet.process import Process
from benchmarks.fleet.protos import Message

CONTROL_PLANE, OBSERVABILITY = "", "Observability."

Listener = Callable[[Sequence[Message]], None]


class Subscriber:
    def __init__(
        self,
        process: Process,
        service: str,
        listener: Listener | None = None,
        subscriber_id: bytes = b"",
        owner_id: bytes = b"",
    ) -> None:
        self._owner_id = owner_id
        self.listener = listener
        self._process = process
        self._service = service
        self._id = subscriber_id or records.new_id()
        self._subscriptions: set[tuple[int, bytes]] = set()
        self._unsent: list[Message] = []
        self._sending = asyncio.Lock()
        self._is_polling = False
        self._may_poll = asyncio.Event()
        self._may_poll.set()

    async def subscribe(self, *channels: int, key: bytes = b"") -> None:
        self._subscriptions.update((channel, key) for channel in channels)
        await self._send([(channel, key) for channel in channels], "subscribe_message")
        if not self._is_polling:
            self._is_polling = True
            self._process.spawn(self._poll())

    async def resubscribe(self) -> None:
        await self._send(list(self._subscriptions), "subscribe_message")

    async def unsubscribe(self, channel: int, key: bytes) -> None:
        self._subscriptions.discard((channel, key))
        await self._send([(channel, key)], "unsubscribe_message")

    async def unsubscribe_all(self) -> None:
        subscriptions, self._subscriptions = self._subscriptions, set()
        await self._send(list(subscriptions), "unsubscribe_message")

    def stall(self) -> None:
        """Poll no more once the open poll is answered, as a frozen process would."""
        self._may_poll.clear()

    def resume(self) -> None:
        self._may_poll.set()

    async def _send(self, subscriptions: list[tuple[int, bytes]], kind: str) -> None:
        self._unsent += [
            {"channel_type": channel, "key_id": key, kind: {}} for channel, key in subscriptions
        ]
        async with self._sending:
            commands, self._unsent = self._unsent, []
            if commands:
                method = self._service + "GcsSubscriberCommandBatch"
                await self._process.gcs.call(
                    method, subscriber_id=self._id, commands=commands, sender_id=self._owner_id
                )

    async def _poll(self) -> None:
        request = protos.service.GcsSubscriberPollRequest(subscriber_id=self._id)
        method = self._service + "GcsSubscriberPoll"
        while await self._may_poll.wait():
            data = await self._process.gcs.call_raw(method, request.SerializeToString())
            reply = protos.service.GcsSubscriberPollReply.FromString(data)
            if reply.publisher_id != request.publisher_id:
                request.publisher_id = reply.publisher_id
                request.max_processed_sequence_id = 0
            messages = reply.pub_messages
            processed = request.max_processed_sequence_id
            if messages and messages[0].sequence_id <= processed:
                messages = [message for message in messages if message.sequence_id > processed]
            if messages:
                request.max_processed_sequence_id = messages[-1].sequence_id
                if self.listener:
                    self.listener(messages)
            del data, reply, messages  # Not to be held for as long as the next poll waits.

"""One process's connection to the server, with the headers and retries of Ray's clients."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf import message_factory

from benchmarks.fleet import protos
from benchmarks.fleet.protos import Message
from benchmarks.wire.client import Call, Channel, Metadata
from benchmarks.wire.status import Code, RpcError

NOT_FOUND = 17
_RECONNECT_TIMEOUT_S = 60
_REACHED_AFTER_S = 1
_BACKOFF_FIRST_S, _BACKOFF_MAX_S = 0.1, 2.0


@dataclass(frozen=True, slots=True)
class _Method:
    path: str
    request: Any
    reply: Any
    metadata: Metadata


def _methods() -> dict[str, _Method]:
    """Methods by name. The observability service repeats names, so its own take a prefix."""
    methods = {}
    for module in (protos.autoscaler, protos.service):
        for service in module.DESCRIPTOR.services_by_name.values():
            prefix = "Observability." if service.name.startswith("Observability") else ""
            deadline = (("grpc-timeout", "60S"),) if service.name.startswith("InternalKV") else ()
            for method in service.methods:
                methods[prefix + method.name] = _Method(
                    f"/{service.full_name}/{method.name}",
                    message_factory.GetMessageClass(method.input_type),
                    message_factory.GetMessageClass(method.output_type),
                    deadline,
                )
    return methods


_METHODS = _methods()


class RefusedError(Exception):
    """The server answered with one of Ray's own error codes."""

    def __init__(self, method: str, code: int, message: str) -> None:
        super().__init__(f"{method} was answered with Ray status {code}: {message}")
        self.code = code


@dataclass(slots=True)
class ServerAccess:
    """What every client of one server shares."""

    port: int
    token: str
    cluster_id: bytes = b""
    calls: int = 0
    retries: int = 0


class GcsClient:
    def __init__(self, access: ServerAccess) -> None:
        self._access = access
        self._channel = Channel(access.port)
        self._token: Metadata = (("authorization", f"Bearer {access.token}"),)

    async def call(self, name: str, /, **fields: object) -> Message:
        method = _METHODS[name]
        data = await self.call_raw(name, method.request(**fields).SerializeToString())
        reply = method.reply.FromString(data)
        if (status := getattr(reply, "status", None)) and status.code:
            raise RefusedError(name, status.code, status.message)
        return reply

    async def call_raw(self, name: str, request: bytes = b"") -> bytes:
        method = _METHODS[name]
        metadata = method.metadata + self._token
        if name != "GetClusterId":
            metadata += (("ray_cluster_id", self._access.cluster_id.hex()),)
        return await self._call_until_reachable(method.path, request, metadata)

    async def call_path(self, path: str, request: bytes = b"") -> bytes:
        """Call a method that is not Ray's."""
        return await self._call_until_reachable(path, request, self._token)

    async def open_syncer(self, node_id: bytes, listener: Callable[[bytes], None]) -> Call:
        metadata = (("node_id", node_id.hex()), *self._token, *self._token)  # Raylets repeat it.
        path = "/ray.rpc.syncer.RaySyncer/StartSync"
        return await self._channel.open_stream(path, metadata, listener)

    async def begin_and_stall(self, name: str, size: int, sent: int) -> None:
        await self._channel.begin_and_stall(_METHODS[name].path, self._token, size, sent)

    async def identify(self) -> None:
        self._access.cluster_id = (await self.call("GetClusterId")).cluster_id

    async def wait_until_served(self) -> None:
        """Ask without a client's back-off, which would blur the moment."""
        path = _METHODS["GetClusterId"].path
        async with asyncio.timeout(_RECONNECT_TIMEOUT_S):
            while True:
                try:
                    await self._channel.call(path, b"", self._token)
                    return
                except RpcError:
                    await asyncio.sleep(0.005)

    async def get(self, namespace: bytes, key: bytes) -> bytes | None:
        try:
            value: bytes = (await self.call("InternalKVGet", namespace=namespace, key=key)).value
        except RefusedError as error:
            if error.code == NOT_FOUND:
                return None
            raise
        return value

    async def put(self, namespace: bytes, key: bytes, value: bytes) -> None:
        await self.call("InternalKVPut", namespace=namespace, key=key, value=value, overwrite=True)

    def move_to(self, port: int) -> None:
        self._channel.move_to(port)

    def close(self) -> None:
        self._channel.close()

    async def _call_until_reachable(self, path: str, request: bytes, metadata: Metadata) -> bytes:
        # Ray's clients also retry UNKNOWN. Here it fails the run, for it is a bug in a handler.
        self._access.calls += 1
        backoff_s, give_up_at = _BACKOFF_FIRST_S, None
        while True:
            sent_at = time.monotonic()
            try:
                return await self._channel.call(path, request, metadata)
            except RpcError as error:
                if time.monotonic() - sent_at > _REACHED_AFTER_S:
                    backoff_s, give_up_at = _BACKOFF_FIRST_S, None  # This is a new outage.
                give_up_at = give_up_at or time.monotonic() + _RECONNECT_TIMEOUT_S
                if error.code is not Code.UNAVAILABLE or time.monotonic() > give_up_at:
                    raise ConnectionError(f"{path} failed with {error}") from error
            self._access.retries += 1
            await asyncio.sleep(backoff_s)
            backoff_s = min(backoff_s * 2, _BACKOFF_MAX_S)

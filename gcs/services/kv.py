"""`InternalKVGcsService` and `RuntimeEnvGcsService`."""

from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from gcs.base import wire
from gcs.base.errors import BadRequestError, RayCode, RayStatusError, status_field
from gcs.cluster.jobs.functions import FUNCTION_NAMESPACE
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.ports.environment import Environment
from gcs.ports.keys import flat_key
from gcs.ports.replies import Reply
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.protos import kv_pb2 as pb
from gcs.transport.methods import Access, Method, Result, Routes, ray_routes

_LARGE_BYTES = 64 << 10
_COPIES_OF_KEY = 5
_MISSING = status_field(RayCode.NotFound, "Failed to find the key")
_TRUE = wire.integer(2, 1)


class _LargePut(NamedTuple):
    key: bytes
    value: memoryview
    overwrite: bool
    namespace: bytes


class KvService:
    def __init__(self, env: Environment, kv: KeyValues, runtime_envs: RuntimeEnvs) -> None:
        self._env = env
        self._kv = kv
        self._runtime_envs = runtime_envs

    def routes(self) -> Routes:
        return ray_routes(
            "InternalKVGcsService",
            InternalKVGet=Method(
                self._get, pb.InternalKVGetRequest, access=Access.READS, downloads=True
            ),
            InternalKVMultiGet=Method(
                self._get_many, pb.InternalKVMultiGetRequest, access=Access.READS, downloads=True
            ),
            InternalKVExists=Method(self._exists, pb.InternalKVExistsRequest, access=Access.READS),
            InternalKVKeys=Method(self._keys, pb.InternalKVKeysRequest, access=Access.READS),
            GetInternalConfig=Method(self._config, access=Access.READS),
            # A large one is not parsed, and is priced once it can be refused.
            InternalKVPut=Method(self._put, uploads=True, cost=lambda message: 0),
            InternalKVDel=Method(self._delete, pb.InternalKVDelRequest, access=Access.DELETES),
        ) | ray_routes(
            "RuntimeEnvGcsService",
            PinRuntimeEnvURI=Method(self._pin, pb.PinRuntimeEnvURIRequest),
        )

    def _get(self, request: pb.InternalKVGetRequest, call: Reply) -> Result:
        key = flat_key(request.namespace, request.key)
        value = self._env.store.get_if_small(Table.KV, key, _LARGE_BYTES)
        if value is None:
            return _MISSING
        return wire.field(2, value) if isinstance(value, bytes) else self._large_value(key)

    def _large_value(self, key: bytes) -> Iterator[bytes]:
        """It is only read when its turn to be sent has come."""
        if (value := self._env.store.get(Table.KV, key)) is None:
            yield _MISSING
        else:
            yield wire.header(2, len(value))
            yield value

    def _get_many(self, request: pb.InternalKVMultiGetRequest, call: Reply) -> Iterator[bytes]:
        for key in dict.fromkeys(request.keys):
            if (value := self._kv.get(request.namespace, key)) is not None:
                head = wire.field(1, key) + wire.header(2, len(value))
                yield wire.header(2, len(head) + len(value)) + head
                yield value

    def _exists(self, request: pb.InternalKVExistsRequest, call: Reply) -> bytes:
        return b"" if self._kv.size(request.namespace, request.key) is None else _TRUE

    def _keys(self, request: pb.InternalKVKeysRequest, call: Reply) -> Iterator[bytes]:
        for page in self._kv.key_pages(request.namespace, request.prefix):
            yield wire.repeated(2, page)

    def _config(self, request: bytes, call: Reply) -> bytes:
        return wire.field(2, self._env.ray.text.encode())

    def _put(self, message: bytes, call: Reply) -> bytes:
        put = _parse_put(message)
        namespace, key, value = put.namespace, put.key, put.value
        # Ray's own processes abort if their small bookkeeping puts fail, so those always pass.
        is_new_work = (
            namespace == FUNCTION_NAMESPACE
            or key.startswith(b"gcs://")
            or max(len(key), len(value)) > _LARGE_BYTES
        )
        size = len(value) + _COPIES_OF_KEY * len(key)
        if is_new_work and (refusal := self._env.admission.check(size)):
            if put.overwrite or self._kv.size(namespace, key) is None:
                raise RayStatusError(RayCode.Invalid, refusal)
            return b""
        return _TRUE if self._kv.put(namespace, key, value, overwrite=put.overwrite) else b""

    def _delete(self, request: pb.InternalKVDelRequest, call: Reply) -> Result:
        if not request.del_by_prefix:
            return wire.integer(2, self._kv.delete(request.namespace, request.key))
        prefix = flat_key(request.namespace, request.key)

        def delete_and_answer() -> Steps:
            call.send(wire.integer(2, (yield from self._kv.delete_prefix(prefix))))

        call.park()
        self._env.resumable.run(delete_and_answer())
        return None

    def _pin(self, request: pb.PinRuntimeEnvURIRequest, call: Reply) -> bytes:
        self._runtime_envs.pin(request.uri, request.expiration_s)
        return b""


def _parse_put(message: bytes) -> pb.InternalKVPutRequest | _LargePut:
    """Protobuf would copy a large value twice."""
    try:
        if len(message) <= _LARGE_BYTES:
            return pb.InternalKVPutRequest.FromString(message)
        fields = dict(wire.scan(message))
        key, value, namespace = (fields.get(number, memoryview(b"")) for number in (1, 2, 4))
        if isinstance(key, int) or isinstance(value, int) or isinstance(namespace, int):
            raise ValueError("a field has the wrong type")
    except (DecodeError, ValueError):
        raise BadRequestError("The request to InternalKVPut is malformed.") from None
    return _LargePut(bytes(key), value, bool(fields.get(3)), bytes(namespace))

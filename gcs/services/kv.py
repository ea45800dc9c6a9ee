"""`InternalKVGcsService` and `RuntimeEnvGcsService`."""

from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

from gcs.base import ids, wire
from gcs.base.errors import BadRequestError, RayCode, RayStatusError
from gcs.base.wire import Field
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.owners import FUNCTION_NAMESPACE, KvOwners, job_of_function_key, read_entry
from gcs.cluster.kv.runtime_envs import RuntimeEnvs
from gcs.cluster.quotas.intake import Intake
from gcs.ports.environment import Environment
from gcs.ports.keys import flat_key
from gcs.ports.replies import Reply, status_field
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.protos import kv_pb2 as pb
from gcs.transport.methods import Access, Method, Result, Routes, ray_routes

_VALUE = Field(pb.InternalKVGetReply, "value")
_RESULTS = Field(pb.InternalKVMultiGetReply, "results")
_RESULT_KEY = Field(pb.MapFieldEntry, "key")
_RESULT_VALUE = Field(pb.MapFieldEntry, "value")
_KEYS = Field(pb.InternalKVKeysReply, "results")
_DELETED = Field(pb.InternalKVDelReply, "deleted_num")
_LARGE_BYTES = 64 << 10
_COPIES_OF_KEY = 5
_MISSING = status_field(RayCode.NotFound, "Failed to find the key")
_EXISTS = pb.InternalKVExistsReply(exists=True).SerializeToString()
_ADDED = pb.InternalKVPutReply(added=True).SerializeToString()


class _LargePut(NamedTuple):
    key: bytes
    value: memoryview
    overwrite: bool
    namespace: bytes


class KvService:
    def __init__(
        self,
        env: Environment,
        kv: KeyValues,
        owners: KvOwners,
        runtime_envs: RuntimeEnvs,
        intake: Intake,
    ) -> None:
        self._owners = owners
        self._intake = intake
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
        if (namespace := request.namespace) == FUNCTION_NAMESPACE:  # Before a worker runs any.
            self._env.clients.identify(call.peer(), job_of_function_key(request.key))
        key = flat_key(namespace, request.key)
        value = self._env.store.get_if_small(Table.KV, key, _LARGE_BYTES)
        if value is None:
            return _MISSING
        return _VALUE.frame(value) if isinstance(value, bytes) else self._large_value(key)

    def _large_value(self, key: bytes) -> Iterator[bytes]:
        """It is only read when its turn to be sent has come."""
        if (value := self._env.store.get(Table.KV, key)) is None:
            yield _MISSING
        else:
            yield _VALUE.header(len(value))
            yield value

    def _get_many(self, request: pb.InternalKVMultiGetRequest, call: Reply) -> Iterator[bytes]:
        for key in dict.fromkeys(request.keys):
            if (value := self._kv.get(request.namespace, key)) is not None:
                head = _RESULT_KEY.frame(key) + _RESULT_VALUE.header(len(value))
                yield _RESULTS.header(len(head) + len(value)) + head
                yield value

    def _exists(self, request: pb.InternalKVExistsRequest, call: Reply) -> bytes:
        return b"" if self._kv.size(request.namespace, request.key) is None else _EXISTS

    def _keys(self, request: pb.InternalKVKeysRequest, call: Reply) -> Iterator[bytes]:
        for page in self._kv.key_pages(request.namespace, request.prefix):
            yield _KEYS.repeated(page)

    def _config(self, request: bytes, call: Reply) -> bytes:
        return pb.GetInternalConfigReply(config=self._env.ray.text).SerializeToString()

    def _put(self, message: bytes, call: Reply) -> bytes:
        put = _parse_put(message)
        namespace, key, value = put.namespace, put.key, put.value
        owner = self._owners.choose(namespace, key, call.peer())
        job_id = owner if len(owner) == ids.JOB else b""
        # Ray's own processes abort if their small bookkeeping puts fail, so those always pass.
        is_new_work = (
            namespace == FUNCTION_NAMESPACE
            or key.startswith(b"gcs://")
            or max(len(key), len(value)) > _LARGE_BYTES
        )
        if is_new_work or self._intake.has_quota(job_id):
            if not put.overwrite and self._kv.size(namespace, key) is not None:
                return b""
            old = read_entry(self._env.store, flat := flat_key(namespace, key))
            growth = len(flat) + len(value) - (old.size if old and old.owner == owner else 0)
            memory = len(value) + _COPIES_OF_KEY * len(key) if is_new_work else None
            if refusal := self._intake.refusal(job_id, memory, stored_bytes=growth):
                raise RayStatusError(RayCode.Invalid, refusal)
        added = self._kv.put(namespace, key, value, overwrite=put.overwrite, owner=owner)
        return _ADDED if added else b""

    def _delete(self, request: pb.InternalKVDelRequest, call: Reply) -> Result:
        if not request.del_by_prefix:
            return _DELETED.integer(self._kv.delete(request.namespace, request.key))
        prefix = flat_key(request.namespace, request.key)

        def delete_and_answer() -> Steps:
            call.send(_DELETED.integer((yield from self._kv.delete_prefix(prefix))))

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
        key, value, overwrite, namespace = (
            fields.get(Field(pb.InternalKVPutRequest, name).number, memoryview(b""))
            for name in _LargePut._fields
        )
        if isinstance(key, int) or isinstance(value, int) or isinstance(namespace, int):
            raise ValueError("a field has the wrong type")
    except (DecodeError, ValueError):
        raise BadRequestError("The request to InternalKVPut is malformed.") from None
    return _LargePut(bytes(key), value, bool(overwrite), bytes(namespace))

"""What a standby answers: just enough for its own head's processes to start and wait."""

import sqlite3
from collections.abc import Callable
from functools import partial

from gcs.base import ids
from gcs.base.errors import CallError, GrpcCode, RayCode, RayStatusError
from gcs.base.json_types import Json
from gcs.cluster.nodes.health import HEALTH_METHOD, SERVING
from gcs.cluster.nodes.record import liveness_row
from gcs.ports.keys import CLUSTER_ID_KEY, flat_key
from gcs.ports.replies import status_field
from gcs.ports.store import Table
from gcs.protos import kv_pb2, nodes_pb2, pubsub_pb2
from gcs.protos.nodes_pb2 import GcsNodeInfo
from gcs.services.admin_methods import encode
from gcs.services.deferred import DeferredCalls
from gcs.services.nodes import is_selected, wants_state
from gcs.services.syncer import OUR_HEADERS
from gcs.settings.ray_config import RayConfig
from gcs.transport.passive_server import PassiveMethod

_NODES = "/ray.rpc.NodeInfoGcsService/"
_KV = "/ray.rpc.InternalKVGcsService/"
_ADMIN = "/lean_gcs.Admin/"
_REGISTER = _NODES + "RegisterNode"
_REFUSAL = "This head stands by, and its control store is in passive mode."
_LARGEST_VALUE = 64 << 10


class PassiveService:
    def __init__(
        self,
        ray: RayConfig,
        copy: sqlite3.Connection,
        deferred: DeferredCalls,
        status: Callable[[], Json],
    ) -> None:
        self._ray = ray
        self._copy = copy
        self._deferred = deferred
        self._status = status
        pubsub = (ray.profile.control_pubsub_service, ray.profile.log_pubsub_service)
        config = kv_pb2.GetInternalConfigReply(config=ray.text).SerializeToString()
        self._methods = {
            HEALTH_METHOD: PassiveMethod(lambda _: SERVING, public=True),
            _NODES + "GetClusterId": PassiveMethod(self._cluster_id, tells_cluster_id=True),
            _NODES + "CheckAlive": PassiveMethod(self._check_alive),
            _NODES + "GetAllNodeInfo": PassiveMethod(self._infos),
            _NODES + "GetAllNodeAddressAndLiveness": PassiveMethod(self._addresses),
            _REGISTER: PassiveMethod(self._register),
            _KV + "InternalKVGet": PassiveMethod(self._get),
            _KV + "GetInternalConfig": PassiveMethod(lambda _: config),
            "/ray.rpc.syncer.RaySyncer/StartSync": PassiveMethod(bytes, headers=OUR_HEADERS),
            _ADMIN + "GetStatus": PassiveMethod(lambda _: encode(status())),
            _ADMIN + "GetLeader": PassiveMethod(lambda _: encode(status()["leadership"])),
        }
        for service in pubsub:
            self._methods[f"/ray.rpc.{service}/GcsSubscriberPoll"] = PassiveMethod(lambda _: None)
            path = f"/ray.rpc.{service}/GcsSubscriberCommandBatch"
            self._methods[path] = PassiveMethod(partial(self._subscribe, path))

    def cluster_id(self) -> bytes | None:
        return self._row(Table.KV, CLUSTER_ID_KEY)

    def find(self, path: str) -> PassiveMethod:
        refuse = PassiveMethod(lambda _: self._refuse(path), reads_request=False)
        return self._methods.get(path, refuse)

    def _refuse(self, path: str) -> bytes:
        if path.startswith(_ADMIN):
            leader = self._status()["leadership"]["leader"]
            text = f"This head stands by. Ask the leader, with --address {leader}."
            raise CallError(GrpcCode.FAILED_PRECONDITION, text)
        if not path.startswith("/ray.rpc."):
            raise CallError(GrpcCode.UNIMPLEMENTED, f"lean-gcs has no method {path[:200]}.")
        if path.startswith("/ray.rpc.autoscaler."):  # Its replies have no status field.
            raise RayStatusError(RayCode.GcsPassive, _REFUSAL)
        if path.endswith("/GcsPublish"):  # Its reply has the status in another place.
            status = {"code": RayCode.GcsPassive, "message": _REFUSAL}
            return pubsub_pb2.GcsPublishReply(status=status).SerializeToString()
        return status_field(RayCode.GcsPassive, _REFUSAL)

    def _cluster_id(self, request: bytes) -> bytes:
        return nodes_pb2.GetClusterIdReply(cluster_id=self.cluster_id()).SerializeToString()

    def _register(self, request: bytes) -> bytes:
        info = nodes_pb2.RegisterNodeRequest.FromString(request).node_info
        if not info.is_head_node:
            return self._refuse(_REGISTER)
        ids.require(info.node_id, ids.NODE, "node_id")
        self._deferred.add(_REGISTER, request)
        return b""

    def _subscribe(self, path: str, request: bytes) -> bytes:
        pubsub_pb2.GcsSubscriberCommandBatchRequest.FromString(request)
        self._deferred.add(path, request)
        return b""

    def _own_head(self) -> list[GcsNodeInfo]:
        """The only node that is listed, so that its raylet talks to no other."""
        requests = [request for path, request in self._deferred.calls if path == _REGISTER]
        infos = [nodes_pb2.RegisterNodeRequest.FromString(each).node_info for each in requests[-1:]]
        for info in infos:
            info.state = GcsNodeInfo.ALIVE
        return infos

    def _check_alive(self, request: bytes) -> bytes:
        """A raylet exits if it is called dead, and the copy may not have heard of it yet."""
        node_ids = nodes_pb2.CheckAliveRequest.FromString(request).node_ids
        sql = f"SELECT 1 FROM {Table.NODES} WHERE key = ? AND ended IS NOT NULL"
        alive = [not self._copy.execute(sql, (each,)).fetchall() for each in node_ids]
        return nodes_pb2.CheckAliveReply(
            ray_version=self._ray.version, raylet_alive=alive, is_leader=False
        ).SerializeToString()

    def _infos(self, request: bytes) -> bytes:
        query, heads = nodes_pb2.GetAllNodeInfoRequest.FromString(request), self._own_head()
        found = [
            each for each in heads if wants_state(query, each.state) and is_selected(query, each)
        ]
        return nodes_pb2.GetAllNodeInfoReply(
            node_info_list=found, total=len(heads), num_filtered=len(heads) - len(found)
        ).SerializeToString()

    def _addresses(self, request: bytes) -> bytes:
        query = nodes_pb2.GetAllNodeAddressAndLivenessRequest.FromString(request)
        reply = nodes_pb2.GetAllNodeAddressAndLivenessReply()
        for head in self._own_head():
            if wants_state(query, head.state) and head.node_id in (
                query.node_ids or [head.node_id]
            ):
                reply.node_info_list.add().MergeFromString(liveness_row(head))
        return reply.SerializeToString()

    def _get(self, request: bytes) -> bytes:
        query = kv_pb2.InternalKVGetRequest.FromString(request)
        try:
            key = flat_key(query.namespace, query.key)
        except RayStatusError as error:
            return status_field(error.code, str(error))
        if (value := self._row(Table.KV, key)) is None:
            return status_field(RayCode.NotFound, "Failed to find the key")
        if len(value) > _LARGEST_VALUE:  # A package or a function, which only work would need.
            return self._refuse(_KV)
        return kv_pb2.InternalKVGetReply(value=value).SerializeToString()

    def _row(self, table: Table, key: bytes) -> bytes | None:
        """Of a large one, only its beginning."""
        sql = f"SELECT substr(row, 1, {_LARGEST_VALUE + 1}) FROM {table} WHERE key = ?"
        found = self._copy.execute(sql, (key,)).fetchall()
        return (found[0][0] or b"") if found else None

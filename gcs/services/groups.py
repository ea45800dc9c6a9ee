"""`PlacementGroupInfoGcsService`."""

from collections.abc import Iterator

from gcs.base.wire import Field
from gcs.cluster.groups.groups import Groups
from gcs.cluster.groups.table import GroupTable
from gcs.cluster.listing import Listing, as_reply
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.protos import groups_pb2 as pb
from gcs.services.long_requests import serve_items
from gcs.transport.methods import Access, Method, Routes, ray_routes

_ROW = Field(pb.GetPlacementGroupReply, "placement_group_table_data")
_NAMED_ROW = Field(pb.GetNamedPlacementGroupReply, "placement_group_table_data")
_ROWS = Field(pb.GetAllPlacementGroupReply, "placement_group_table_data")


class GroupService:
    def __init__(self, env: Environment, groups: Groups, table: GroupTable) -> None:
        self._env = env
        self._groups = groups
        self._table = table

    def routes(self) -> Routes:
        return ray_routes(
            "PlacementGroupInfoGcsService",
            CreatePlacementGroup=Method(self._create, pb.CreatePlacementGroupRequest),
            RemovePlacementGroup=Method(self._remove, pb.RemovePlacementGroupRequest),
            WaitPlacementGroupUntilReady=Method(
                self._wait,
                pb.WaitPlacementGroupUntilReadyRequest,
                access=Access.READS,
                waits_for_cluster=True,
            ),
            GetPlacementGroup=Method(self._get, pb.GetPlacementGroupRequest, access=Access.READS),
            GetNamedPlacementGroup=Method(
                self._get_named, pb.GetNamedPlacementGroupRequest, access=Access.READS
            ),
            GetAllPlacementGroup=Method(
                self._get_all, pb.GetAllPlacementGroupRequest, access=Access.READS
            ),
        )

    def _create(self, request: pb.CreatePlacementGroupRequest, call: Reply) -> bytes | None:
        spec = request.placement_group_spec
        self._env.clients.identify(call.peer(), spec.creator_job_id)
        return serve_items(self._env.resumable, call, len(spec.bundles), self._groups.create(spec))

    def _remove(self, request: pb.RemovePlacementGroupRequest, call: Reply) -> bytes:
        self._groups.remove(request.placement_group_id)
        return b""

    def _wait(self, request: pb.WaitPlacementGroupUntilReadyRequest, call: Reply) -> None:
        self._groups.wait_until_ready(request.placement_group_id, call)

    def _get(self, request: pb.GetPlacementGroupRequest, call: Reply) -> bytes:
        return as_reply(self._env.store, Table.GROUPS, request.placement_group_id, _ROW)

    def _get_named(self, request: pb.GetNamedPlacementGroupRequest, call: Reply) -> bytes:
        group = self._table.by_name.get((request.ray_namespace, request.name))
        return as_reply(self._env.store, Table.GROUPS, group.id, _NAMED_ROW) if group else b""

    def _get_all(self, request: pb.GetAllPlacementGroupRequest, call: Reply) -> Iterator[bytes]:
        store = self._env.store
        live, history = list(self._table.by_id), store.history(Table.GROUPS)
        total = len(live) + store.history_usage(Table.GROUPS).entries
        listing = Listing(
            _ROWS, request.limit if request.HasField("limit") and request.limit >= 0 else None
        )
        yield from listing.add_live(self._env, Table.GROUPS, live)
        yield from listing.add(history, max_bytes=self._env.settings.history_reply_size)
        yield pb.GetAllPlacementGroupReply(total=total).SerializeToString()

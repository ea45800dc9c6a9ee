"""`NodeInfoGcsService`."""

from collections.abc import Callable, Iterator
from itertools import islice

from gcs.base.errors import CallError, GrpcCode
from gcs.base.ledger import Usage
from gcs.base.wire import Field
from gcs.cluster.listing import Listing
from gcs.cluster.membership import Membership
from gcs.cluster.nodes.nodes import ADDRESSES, Nodes
from gcs.cluster.nodes.record import Node, liveness_row
from gcs.cluster.nodes.resource_view import ResourceView
from gcs.cluster.nodes.shutdown import shut_down
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.protos import nodes_pb2 as pb
from gcs.protos.nodes_pb2 import GcsNodeInfo, NodeSnapshot
from gcs.transport.methods import Access, Method, Result, Routes, ray_routes

_INFOS = Field(pb.GetAllNodeInfoReply, "node_info_list")
_PAGE_ROWS = 64
_NodeQuery = pb.GetAllNodeInfoRequest | pb.GetAllNodeAddressAndLivenessRequest
_Selector = pb.GetAllNodeInfoRequest.NodeSelector


class NodeService:
    def __init__(
        self,
        env: Environment,
        cluster_id: bytes,
        nodes: Nodes,
        view: ResourceView,
        membership: Membership,
    ) -> None:
        self._env = env
        self._cluster_id = pb.GetClusterIdReply(cluster_id=cluster_id).SerializeToString()
        self._nodes = nodes
        self._view = view
        self._membership = membership
        self._dead_addresses: tuple[object, bytes] = (None, b"")
        env.ledger.open("dead_node_addresses", lambda: Usage(1, len(self._dead_addresses[1])))

    def routes(self) -> Routes:
        return ray_routes(
            "NodeInfoGcsService",
            GetClusterId=Method(
                lambda request, call: self._cluster_id, access=Access.READS, tells_cluster_id=True
            ),
            RegisterNode=Method(self._register, pb.RegisterNodeRequest),
            UnregisterNode=Method(self._unregister, pb.UnregisterNodeRequest),
            DrainNode=Method(self._drain, pb.DrainNodeRequest),
            CheckAlive=Method(self._check_alive, pb.CheckAliveRequest, access=Access.READS),
            GetAllNodeInfo=Method(self._infos, pb.GetAllNodeInfoRequest, access=Access.READS),
            GetAllNodeAddressAndLiveness=Method(
                self._addresses, pb.GetAllNodeAddressAndLivenessRequest, access=Access.READS
            ),
        )

    def _register(self, request: pb.RegisterNodeRequest, call: Reply) -> bytes:
        self._membership.node_registered(request.node_info, call.peer())
        return b""

    def _unregister(self, request: pb.UnregisterNodeRequest, call: Reply) -> bytes:
        self._membership.node_died(request.node_id, request.node_death_info)
        return b""

    def _drain(self, request: pb.DrainNodeRequest, call: Reply) -> Result:
        reply = pb.DrainNodeReply()
        for target in request.drain_node_data:
            if node := self._nodes.alive.get(target.node_id):
                shut_down(self._env, node)
            reply.drain_node_status.add(node_id=target.node_id)
        return reply

    def _check_alive(self, request: pb.CheckAliveRequest, call: Reply) -> Result:
        alive = [node_id in self._nodes.alive for node_id in request.node_ids]
        if not (all(alive) or self._env.outbox.is_in_charge):  # A raylet exits on that answer.
            raise CallError(GrpcCode.UNAVAILABLE, "Another head may have taken over.")
        return pb.CheckAliveReply(
            ray_version=self._env.ray.version, raylet_alive=alive, is_leader=True
        )

    def _infos(self, request: pb.GetAllNodeInfoRequest, call: Reply) -> Result:
        selectors = request.node_selectors
        if not selectors or not all(each.HasField("node_id") for each in selectors):
            return self._search(request)
        # Every starting worker asks for its own node, so this does not queue behind listings.
        node_ids = [each.node_id for each in selectors]
        found = list(self._by_id(request, node_ids, self._with_snapshot, bytes))
        return _INFOS.repeated(found) + self._totals(len(found))

    def _search(self, request: pb.GetAllNodeInfoRequest) -> Iterator[bytes]:
        def selected(row: bytes) -> bool:
            info = GcsNodeInfo.FromString(row)
            return is_selected(request, info)

        listing = Listing(_INFOS, _limit(request))
        keep = selected if request.node_selectors else None
        yield from self._list(request, listing, self._with_snapshot, bytes, keep)
        yield self._totals(listing.listed)

    def _addresses(self, request: pb.GetAllNodeAddressAndLivenessRequest, call: Reply) -> Result:
        if not request.node_ids and not _limit(request):
            return self._all_addresses(request)
        if not request.node_ids:
            return self._list(
                request, Listing(ADDRESSES, _limit(request)), _live_address, _dead_address
            )
        found = self._by_id(request, list(request.node_ids), _live_address, _dead_address)
        return ADDRESSES.repeated(islice(found, _limit(request)))

    def _all_addresses(self, request: _NodeQuery) -> Iterator[bytes]:
        """Every starting driver asks this, and must not start slower as dead nodes add up."""
        if self._dead_addresses[0] != (version := self._history_version()):
            rows = (row for page in self._env.store.history(Table.NODES) for row in page)
            self._dead_addresses = version, ADDRESSES.repeated(map(_dead_address, rows))
        if wants_state(request, GcsNodeInfo.ALIVE):
            yield self._nodes.addresses()
        if wants_state(request, GcsNodeInfo.DEAD):
            yield self._dead_addresses[1]

    def _history_version(self) -> object:
        """A death changes the count, and an expiry the oldest."""
        store = self._env.store
        return store.history_usage(Table.NODES), store.oldest(Table.NODES, 1)

    def _by_id(
        self,
        request: _NodeQuery,
        node_ids: list[bytes],
        live_row: Callable[[Node], bytes],
        dead_row: Callable[[bytes], bytes],
    ) -> Iterator[bytes]:
        for node_id in dict.fromkeys(node_ids):
            if node := self._nodes.alive.get(node_id):
                if wants_state(request, GcsNodeInfo.ALIVE):
                    yield live_row(node)
            elif wants_state(request, GcsNodeInfo.DEAD) and (
                row := self._env.store.get(Table.NODES, node_id)
            ):
                yield dead_row(row)

    def _list(
        self,
        request: _NodeQuery,
        listing: Listing,
        live_row: Callable[[Node], bytes],
        dead_row: Callable[[bytes], bytes],
        keep: Callable[[bytes], bool] | None = None,
    ) -> Iterator[bytes]:
        live, history = list(self._nodes.alive.values()), self._env.store.history(Table.NODES)
        if wants_state(request, GcsNodeInfo.ALIVE):
            starts = range(0, len(live), _PAGE_ROWS)
            pages = (list(map(live_row, live[start : start + _PAGE_ROWS])) for start in starts)
            yield from listing.add(pages, keep)
        if wants_state(request, GcsNodeInfo.DEAD):
            pages = (list(map(dead_row, page)) for page in history)
            yield from listing.add(pages, keep, self._env.settings.history_reply_size)

    def _totals(self, listed: int) -> bytes:
        total = len(self._nodes.alive) + self._env.store.history_usage(Table.NODES).entries
        return pb.GetAllNodeInfoReply(
            total=total, num_filtered=max(0, total - listed)
        ).SerializeToString()

    def _with_snapshot(self, node: Node) -> bytes:
        resources = self._view.by_node.get(node.id)
        if resources is None or resources.report is None:
            return node.row
        report = resources.latest()
        if report.is_draining:
            snapshot = NodeSnapshot(state=NodeSnapshot.DRAINING)
        elif report.idle_duration_ms > 0:
            snapshot = NodeSnapshot(
                state=NodeSnapshot.IDLE, idle_duration_ms=report.idle_duration_ms
            )
        else:
            snapshot = NodeSnapshot(state=NodeSnapshot.ACTIVE, node_activity=report.node_activity)
        return node.row + GcsNodeInfo(state_snapshot=snapshot).SerializeToString()


def _limit(request: _NodeQuery) -> int | None:
    return request.limit if request.limit > 0 else None


def wants_state(request: _NodeQuery, state: int) -> bool:
    return not request.HasField("state_filter") or request.state_filter == state


def _live_address(node: Node) -> bytes:
    return node.liveness_row


def _dead_address(row: bytes) -> bytes:
    return liveness_row(GcsNodeInfo.FromString(row))


def is_selected(request: pb.GetAllNodeInfoRequest, info: GcsNodeInfo) -> bool:
    selectors = request.node_selectors
    return not selectors or any(_selects(selector, info) for selector in selectors)


def _selects(selector: _Selector, info: GcsNodeInfo) -> bool:
    match selector.WhichOneof("node_selector"):
        case "node_id":
            return selector.node_id == info.node_id
        case "node_name":
            return selector.node_name == info.node_name
        case "node_ip_address":
            return selector.node_ip_address == info.node_manager_address
        case "is_head_node":
            return selector.is_head_node == info.is_head_node
    return False

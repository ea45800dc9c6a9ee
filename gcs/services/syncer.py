"""`RaySyncer`: the stream over which each raylet shares its resource view."""

from gcs import ids
from gcs.errors import BadRequestError
from gcs.rpc.methods import Access, Method, Routes, ray_routes
from gcs.rpc.options import Metadata
from gcs.rpc.streams import Stream
from gcs.tables.cluster import Cluster
from gcs.tables.syncer import Link

_OUR_HEADERS: Metadata = (("node_id", bytes(ids.NODE).hex()),)


def syncer_routes(cluster: Cluster) -> Routes:
    def start_sync(metadata: Metadata, stream: Stream) -> None:
        link = Link(cluster.syncer, _node_id(metadata), stream)
        stream.open(_OUR_HEADERS, link)
        cluster.syncer.attach(link)

    return ray_routes(
        "syncer.RaySyncer", StartSync=Method(start_sync, access=Access.LOCAL, streams=True)
    )


def _node_id(metadata: Metadata) -> bytes:
    try:
        node_id = bytes.fromhex(str(dict(metadata)["node_id"]))
    except (KeyError, ValueError):
        raise BadRequestError("The stream needs the header node_id, in hex.") from None
    return ids.require(node_id, ids.NODE, "node_id")

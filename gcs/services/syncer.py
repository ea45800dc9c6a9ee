"""`RaySyncer`: the stream over which each raylet shares its resource view."""

from gcs.base import ids
from gcs.base.errors import BadRequestError
from gcs.cluster.nodes.syncer import Syncer, SyncStream
from gcs.releases.adapters import UnbatchedStream
from gcs.releases.profiles import Profile
from gcs.transport.listener import Metadata
from gcs.transport.methods import Access, Method, Routes, ray_routes
from gcs.transport.streams import Stream

OUR_HEADERS: Metadata = (("node_id", bytes(ids.NODE).hex()),)


def syncer_routes(syncer: Syncer, profile: Profile) -> Routes:
    def start_sync(metadata: Metadata, stream: Stream) -> None:
        node_id = _node_id(metadata)
        if profile.batches_sync_messages:
            sync = SyncStream(syncer, node_id, stream)
            stream.open(OUR_HEADERS, sync)
        else:
            sync = SyncStream(syncer, node_id, adapter := UnbatchedStream(stream))
            stream.open(OUR_HEADERS, adapter.reading_into(sync))
        syncer.attach(sync)

    return ray_routes(
        "syncer.RaySyncer", StartSync=Method(start_sync, access=Access.LOCAL, streams=True)
    )


def _node_id(metadata: Metadata) -> bytes:
    try:
        node_id = bytes.fromhex(str(dict(metadata)["node_id"]))
    except (KeyError, ValueError):
        raise BadRequestError("The stream needs the header node_id, in hex.") from None
    return ids.require(node_id, ids.NODE, "node_id")

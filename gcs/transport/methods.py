"""How a service declares its methods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from google.protobuf.message import Message

Result = bytes | Message | Iterator[bytes] | None
"""A reply; or the pieces of a listing; or None if the handler answers the call itself."""


class Access(Enum):
    READS = auto()
    """It changes nothing, so its failure ends only the call. It is served while Redis is down."""
    LOCAL = auto()
    """It changes no row that Ray's server would store, so it is served while Redis is down."""
    WRITES = auto()
    DELETES = auto()
    """As WRITES, but it is what frees a full Redis, so it does not wait for room."""


@dataclass(frozen=True, slots=True)
class Method:
    handler: Callable[[Any, Any], Result]
    """Takes the request and the call."""
    request_type: type[Message] | None = None
    """None hands the handler the request's bytes."""
    access: Access = Access.WRITES
    waits_for_cluster: bool = False
    """It stays parked until raylets have done new work, so it is delayed when memory is short."""
    downloads: bool = False
    """Its replies are stored values, which may be large."""
    uploads: bool = False
    """Its requests may be large, so it takes the narrow lane of the slots."""
    lossy: bool = False
    """A request that there is no room for is dropped, counted and answered OK."""
    cost: Callable[[bytes], int] | None = None
    """The memory that serving a large request takes, if it is less than usual."""
    refuse: Callable[[bytes, str, Any], Result] | None = None
    """Takes a request that is too large to serve, the reason and the call. It is for methods whose
    callers would wait for ever after an error."""
    has_status_field: bool = True
    """Otherwise a Ray status travels as gRPC's ABORTED."""
    public: bool = False
    """It needs no token."""
    tells_cluster_id: bool = False
    """Its callers send a nil cluster id, as they do not know ours yet."""
    for_operators: bool = False
    """It is wanted most when a limit is reached, so it parks beyond MAX_PARKED_CALLS. Its service
    has a cap of its own."""
    streams: bool = False
    """The handler takes the metadata and the stream."""


Routes = dict[str, Method]


def routes(service: str, **methods: Method) -> Routes:
    return {f"/{service}/{name}": method for name, method in methods.items()}


def ray_routes(service: str, **methods: Method) -> Routes:
    return routes(f"ray.rpc.{service}", **methods)

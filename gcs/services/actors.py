"""`ActorInfoGcsService`."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from gcs.base import ids, wire
from gcs.base.errors import BadRequestError, CallError, GrpcCode, RayCode, RayStatusError
from gcs.base.wire import Field
from gcs.cluster.actors.actors import Actors
from gcs.cluster.actors.record import DEAD
from gcs.cluster.actors.table import ActorTable
from gcs.cluster.listing import Listing, as_reply
from gcs.ports.environment import Environment
from gcs.ports.replies import Reply
from gcs.ports.store import Table
from gcs.protos import actors_pb2 as pb
from gcs.transport.large_requests import cost_of_fields
from gcs.transport.methods import Access, Method, Routes, ray_routes

Filters = pb.GetAllActorInfoRequest.Filters

_SPEC = Field(pb.RegisterActorRequest, "task_spec")
_ROW = Field(pb.GetActorInfoReply, "actor_table_data")
_NAMED_ROW = Field(pb.GetNamedActorInfoReply, "actor_table_data")
_NAMED_SPEC = Field(pb.GetNamedActorInfoReply, "task_spec")
_ROWS = Field(pb.GetAllActorInfoReply, "actor_table_data")
_NAMES_PER_PIECE = 200
_LARGEST_OUTLINE_BYTES = 1 << 20
_SPEC_FIELDS = pb.TaskSpec.DESCRIPTOR.fields_by_name
_BULK_OF_SPEC = (_SPEC_FIELDS["args"].number, _SPEC_FIELDS["runtime_env_info"].number)


class ActorService:
    def __init__(self, env: Environment, actors: Actors, table: ActorTable) -> None:
        self._env = env
        self._actors = actors
        self._table = table
        self._store = env.store

    def routes(self) -> Routes:
        return ray_routes(
            "ActorInfoGcsService",
            RegisterActor=Method(
                self._register,
                uploads=True,
                cost=_cost_of_refusing,
                refuse=self._refuse_registration,
            ),
            CreateActor=Method(
                self._create,
                pb.CreateActorRequest,
                uploads=True,
                waits_for_cluster=True,
                refuse=self._refuse_creation,
            ),
            KillActorViaGcs=Method(self._kill, pb.KillActorViaGcsRequest),
            ReportActorOutOfScope=Method(self._out_of_scope, pb.ReportActorOutOfScopeRequest),
            RestartActorForLineageReconstruction=Method(
                self._restart_for_lineage, pb.RestartActorForLineageReconstructionRequest
            ),
            GetActorInfo=Method(self._get, pb.GetActorInfoRequest, access=Access.READS),
            GetNamedActorInfo=Method(
                self._get_named, pb.GetNamedActorInfoRequest, access=Access.READS
            ),
            ListNamedActors=Method(
                self._list_named, pb.ListNamedActorsRequest, access=Access.READS
            ),
            GetAllActorInfo=Method(self._get_all, pb.GetAllActorInfoRequest, access=Access.READS),
        )

    def _register(self, request: bytes, call: Reply) -> bytes:
        try:
            spec = pb.RegisterActorRequest.FromString(request).task_spec
        except DecodeError:
            raise BadRequestError("The request to RegisterActor is malformed.") from None
        self._env.clients.identify(call.peer(), spec.job_id)
        self._actors.register(spec, len(request))
        return b""

    def _create(self, request: pb.CreateActorRequest, call: Reply) -> None:
        self._env.clients.identify(call.peer(), request.task_spec.job_id)
        self._actors.create(request.task_spec, call)

    def _refuse_registration(self, request: bytes, reason: str, call: Reply) -> bytes:
        self._actors.register(_outline_of_spec(request, reason), refusal=reason)
        return b""

    def _refuse_creation(self, request: bytes, reason: str, call: Reply) -> None:
        self._actors.refuse_creation(_outline_of_spec(request, reason), reason, call)

    def _kill(self, request: pb.KillActorViaGcsRequest, call: Reply) -> bytes:
        self._actors.kill(request.actor_id, force=request.force_kill, no_restart=request.no_restart)
        return b""

    def _out_of_scope(self, request: pb.ReportActorOutOfScopeRequest, call: Reply) -> bytes:
        restarts = request.num_restarts_due_to_lineage_reconstruction
        self._actors.report_out_of_scope(request.actor_id, restarts)
        return b""

    def _restart_for_lineage(
        self, request: pb.RestartActorForLineageReconstructionRequest, call: Reply
    ) -> bytes:
        restarts = request.num_restarts_due_to_lineage_reconstruction
        self._actors.restart_for_lineage(request.actor_id, restarts)
        return b""

    def _get(self, request: pb.GetActorInfoRequest, call: Reply) -> bytes:
        row = self._actors.row(request.actor_id)
        return b"" if row is None else _ROW.frame(row)

    def _get_named(self, request: pb.GetNamedActorInfoRequest, call: Reply) -> bytes:
        if (actor := self._table.by_name.get((request.ray_namespace, request.name))) is None:
            name = request.name[:1000]
            raise RayStatusError(RayCode.NotFound, f"Actor with name '{name}' was not found.")
        spec = self._store.get(Table.ACTOR_SPECS, actor.id) or b""
        return as_reply(self._store, Table.ACTORS, actor.id, _NAMED_ROW) + _NAMED_SPEC.frame(spec)

    def _list_named(self, request: pb.ListNamedActorsRequest, call: Reply) -> Iterator[bytes]:
        everywhere, wanted = request.all_namespaces, request.ray_namespace
        named = list(self._table.by_name.values())
        for start in range(0, len(named), _NAMES_PER_PIECE):
            piece = pb.ListNamedActorsReply()
            for actor in named[start : start + _NAMES_PER_PIECE]:
                if actor.name and actor.state != DEAD and (everywhere or actor.name[0] == wanted):
                    piece.named_actors_list.add(ray_namespace=actor.name[0], name=actor.name[1])
            yield piece.SerializeToString()

    def _get_all(self, request: pb.GetAllActorInfoRequest, call: Reply) -> Iterator[bytes]:
        filters, store = request.filters, self._store
        total = len(self._table.by_id) + store.history_usage(Table.ACTORS).entries
        listing = Listing(_ROWS, request.limit if request.limit > 0 else None)
        if filters.HasField("actor_id"):
            rows = store.get_many(Table.ACTORS, [filters.actor_id])
            yield from listing.add([[row for row in rows if _matches(row, filters)]])
            matched = listing.listed
        else:
            live = self._live_ids(filters)
            job_id = filters.job_id if filters.HasField("job_id") else None
            wants_history = not filters.HasField("state") or filters.state == DEAD
            history = store.history(Table.ACTORS, job_id) if wants_history else iter([])
            matched = len(live) + (
                store.history_count(Table.ACTORS, job_id) if wants_history else 0
            )
            yield from listing.add_live(self._env, Table.ACTORS, live)
            yield from listing.add(history, max_bytes=self._env.settings.history_reply_size)
        yield pb.GetAllActorInfoReply(total=total, num_filtered=total - matched).SerializeToString()

    def _live_ids(self, filters: Filters) -> list[bytes]:
        """The dead come last, so that a limit cuts them first."""
        actors = list(self._table.by_id.values())
        if filters.HasField("job_id"):
            job_id = filters.job_id
            actors = [actor for actor in actors if ids.job_of(actor.id) == job_id]
        if filters.HasField("state"):
            state = filters.state
            return [actor.id for actor in actors if actor.state == state]
        dead = [actor.id for actor in actors if actor.state == DEAD]
        return [actor.id for actor in actors if actor.state != DEAD] + dead


def _matches(row: bytes, filters: Filters) -> bool:
    actor = pb.ActorTableData.FromString(row)
    return (not filters.HasField("job_id") or actor.job_id == filters.job_id) and (
        not filters.HasField("state") or actor.state == filters.state
    )


def _cost_of_refusing(request: bytes) -> int:
    """An actor that there is no room for must get far enough to be told so."""
    return len(request) + cost_of_fields(pb.RegisterActorRequest, request)


def _outline_of_spec(request: bytes, reason: str) -> pb.TaskSpec:
    """The spec without its arguments and its runtime env, which are never parsed."""
    outline = bytearray()
    try:
        spec = dict(wire.scan(request)).get(_SPEC.number)
        for field in wire.slices(spec, 0) if isinstance(spec, memoryview) and spec else ():
            if next(wire.scan(field))[0] not in _BULK_OF_SPEC:
                outline += field[:_LARGEST_OUTLINE_BYTES]
            if len(outline) >= _LARGEST_OUTLINE_BYTES:
                raise CallError(GrpcCode.RESOURCE_EXHAUSTED, reason)
        return pb.TaskSpec.FromString(bytes(outline))
    except (DecodeError, ValueError):
        raise BadRequestError("The actor's spec is malformed.") from None

"""The gRPC server of a standby. It serves one head's few processes, so grpcio's own will do."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError

from gcs.base.errors import CallError, GrpcCode, RayStatusError
from gcs.transport.grpc_server import bind_address, cannot_listen
from gcs.transport.listener import Metadata
from gcs.transport.options import Options
from gcs.transport.security import Authenticator, Tls

_MAX_CALLS = 256
_LARGEST_REQUEST = 64 << 10
_GRACE_SECONDS = 0.05
_CODES = {code.value[0]: code for code in grpc.StatusCode}


class PassiveMethod(NamedTuple):
    handler: Callable[[bytes], bytes | None]
    """With None, the call stays open."""
    reads_request: bool = True
    headers: Metadata = ()
    """A stream's. What comes over it is dropped."""
    public: bool = False
    tells_cluster_id: bool = False


class PassiveServer:
    """Calls wait until `serve`. At `stop` their clients are told to call again."""

    def __init__(self, node_address: str, port: int, options: Options, tls: Tls) -> None:
        limits = options | {"grpc.max_receive_message_length": _LARGEST_REQUEST}
        self._server = grpc.aio.server(
            handlers=[self], options=tuple(limits.items()), maximum_concurrent_rpcs=_MAX_CALLS
        )
        address = bind_address(node_address, port)
        try:
            self.port: int = (
                self._server.add_secure_port(address, tls.server)
                if tls.server
                else self._server.add_insecure_port(address)
            )
        except RuntimeError:
            raise cannot_listen(address, port, tls) from None
        self._is_decided, self._is_stopping = asyncio.Event(), asyncio.Event()

    async def start(self) -> None:
        await self._server.start()

    def serve(self, authenticator: Authenticator, find: Callable[[str], PassiveMethod]) -> None:
        self._authenticator, self._find = authenticator, find
        self._is_decided.set()

    async def stop(self) -> None:
        self._is_stopping.set()
        self._is_decided.set()
        await self._server.stop(_GRACE_SECONDS)

    def service(self, details: Any) -> Any:
        """Every call is taken as a stream, so that a request that is refused is never read."""

        async def handler(requests: AsyncIterator[bytes], context: Any) -> None:
            try:
                await self._answer(details.method, tuple(details.invocation_metadata), context)
            except RayStatusError as error:
                trailers = (("grpc-status-details-bin", str(error).encode()),)
                await context.abort(grpc.StatusCode.ABORTED, error.code.name, trailers)
            except CallError as error:
                await context.abort(_CODES[error.code], str(error))
            except DecodeError:
                await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The request is malformed.")

        return grpc.stream_stream_rpc_method_handler(handler)

    async def _answer(self, path: str, metadata: Metadata, context: Any) -> None:
        await self._is_decided.wait()
        if not self._is_stopping.is_set():
            method = self._find(path)
            if not method.public:
                await self._authenticate(method, metadata, context.peer().encode())
            if method.headers:
                await context.send_initial_metadata(method.headers)
                await self._drop_messages(context)
            else:
                request = await context.read() if method.reads_request else b""
                if request is grpc.aio.EOF:
                    raise CallError(GrpcCode.INVALID_ARGUMENT, "The call carried no request.")
                if (
                    not self._is_stopping.is_set()
                    and (reply := method.handler(request)) is not None
                ):
                    await context.write(reply)
                    return
                await self._is_stopping.wait()
        raise CallError(GrpcCode.UNAVAILABLE, "This server is about to lead.")

    async def _authenticate(self, method: PassiveMethod, metadata: Metadata, peer: bytes) -> None:
        check = partial(
            self._authenticator.check, metadata, asks_cluster_id=method.tells_cluster_id
        )
        outcome: asyncio.Queue[CallError | None] = asyncio.Queue()
        refusal = check()
        if refusal and self._authenticator.start_review(
            refusal, metadata, peer, outcome.put_nowait
        ):
            if error := await outcome.get():
                raise error
            refusal = check()
        if refusal:
            raise CallError(GrpcCode.UNAUTHENTICATED, refusal)

    async def _drop_messages(self, context: Any) -> None:
        while await context.read() is not grpc.aio.EOF:
            pass

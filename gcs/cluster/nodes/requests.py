"""Calls to raylets and workers that are repeated until they get an answer, or their node dies."""

from collections.abc import Callable
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from gcs.base.errors import GrpcCode
from gcs.cluster.nodes.record import Node
from gcs.cluster.nodes.scope import OwnerScope
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply

RAYLET = "/ray.rpc.NodeManagerService/"
WORKER = "/ray.rpc.CoreWorkerService/"
NODE_IS_GONE = PeerReply(GrpcCode.CANCELLED, details="the node is gone")

_NO_ANSWER = (GrpcCode.UNAVAILABLE, GrpcCode.UNKNOWN, GrpcCode.CANCELLED)
_FIRST_DELAY_SECONDS = 0.2
_LONGEST_DELAY_SECONDS = 2.0

M = TypeVar("M", bound=Message)


def parse_reply(reply: PeerReply, reply_type: type[M]) -> M | None:
    try:
        return reply_type.FromString(reply.payload) if reply.ok else None
    except DecodeError:
        return None


def ignore_reply(reply: PeerReply) -> None:
    """For a request whose outcome changes nothing."""


class Request:
    """`done` is called once, unless the request is cancelled: with the peer's answer, which may
    be an error, or with `NODE_IS_GONE` if `scope` ends first. It is not sent before `node`, on
    which the peer runs, has connected."""

    __slots__ = (
        "_address",
        "_done",
        "_env",
        "_failures",
        "_is_open",
        "_kind",
        "_method",
        "_payload",
        "_pending",
        "_scope",
        "_unreachable",
    )

    def __init__(
        self,
        env: Environment,
        address: str,
        method: str,
        message: Message | bytes | None,
        done: Callable[[PeerReply], object],
        node: Node | None,
        kind: CallKind = CallKind.COMMAND,
        scope: OwnerScope | None = None,
        unreachable: Callable[[PeerReply], object] | None = None,
    ) -> None:
        self._env = env
        self._address = address
        self._method = method
        self._kind = kind
        self._payload = (
            message.SerializeToString() if isinstance(message, Message) else message or b""
        )
        self._done = done
        self._scope = scope
        self._unreachable = unreachable
        self._failures = 0
        self._pending: Cancellable | None = None
        if scope is not None:
            scope.add(self)
        self._is_open = True
        if node is None:
            self._send()
        else:
            node.when_connected(self._send)

    def cancel(self) -> None:
        if self._pending is not None:
            self._pending.cancel()
        self._close()

    def owner_ended(self) -> None:
        done = self._done
        self.cancel()
        done(NODE_IS_GONE)

    def _send(self) -> None:
        if self._is_open:
            self._pending = self._env.peers.call(
                self._address, self._method, self._payload, self._answered, self._kind
            )

    def _answered(self, reply: PeerReply) -> None:
        if reply.code not in _NO_ANSWER:
            done = self._done
            self._close()
            done(reply)
            return
        delay = min(_LONGEST_DELAY_SECONDS, _FIRST_DELAY_SECONDS * 2 ** min(self._failures, 10))
        self._failures += 1
        self._pending = self._env.clock.call_later(delay, self._send)
        if self._unreachable:
            self._unreachable(reply)

    def _close(self) -> None:
        # Dropping the callbacks breaks the cycle with their owner, which then needs no collector.
        self._pending, self._done, self._unreachable = None, ignore_reply, None
        self._is_open = False
        if self._scope is not None:
            self._scope.discard(self)


def ask_raylet(
    env: Environment,
    node: Node,
    method: str,
    message: Message | bytes | None,
    done: Callable[[PeerReply], object] = ignore_reply,
    kind: CallKind = CallKind.COMMAND,
) -> Request:
    """The node must be alive."""
    return Request(env, node.address, RAYLET + method, message, done, node, kind, node.scope)


class Countdown:
    """Calls `done` once `tick` has been called `count` times."""

    __slots__ = ("_done", "_left")

    def __init__(self, count: int, done: Callable[[], object]) -> None:
        self._left = count
        self._done = done
        if not count:
            done()

    def tick(self, reply: PeerReply | None = None) -> None:
        self._left -= 1
        if not self._left:
            self._done()

"""Finds nodes that have stopped answering."""

import zlib
from collections.abc import Callable, Collection

from gcs.cluster.nodes.record import Node
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.peers import CallKind, PeerReply
from gcs.protos.health_pb2 import HealthCheckRequest, HealthCheckResponse

_MOMENTS_PER_PERIOD = 50
_PROBES_PER_PERIOD = 1000
HEALTH_METHOD = "/grpc.health.v1.Health/Check"
SERVING = HealthCheckResponse(status=HealthCheckResponse.SERVING).SerializeToString()


def watch_health(
    env: Environment,
    node: Node,
    streaming: Collection[bytes],
    failed: Callable[[Node], object],
) -> None:
    """`streaming` has the ids of the nodes whose syncer streams are open, at any moment."""
    node.scope.add(_Probe(env, node, streaming, failed))


class _Probe:
    """Counts failed probes, not elapsed time, so that a stall of our own kills no node."""

    __slots__ = ("_env", "_failed", "_failures", "_node", "_pending", "_sent_at", "_streaming")

    def __init__(
        self,
        env: Environment,
        node: Node,
        streaming: Collection[bytes],
        failed: Callable[[Node], object],
    ) -> None:
        self._streaming = streaming
        self._env = env
        self._failed = failed
        self._node = node
        self._failures = 0
        self._sent_at = 0.0
        # Nodes that join together, or are loaded together, are probed at different moments.
        share = zlib.crc32(node.id) / (1 << 32)
        delay = (
            env.ray.health_check_initial_delay_ms + share * env.ray.health_check_period_ms
        ) / 1000
        self._pending: Cancellable = self._due_in(delay)

    def owner_ended(self) -> None:
        self._pending.cancel()

    def _due_in(self, seconds: float) -> Cancellable:
        """Probes that leave together cost less each, so a period has a few moments."""
        clock = self._env.clock
        spacing = max(1, self._env.ray.health_check_period_ms) / 1000 / _MOMENTS_PER_PERIOD
        return clock.call_later(seconds + -(clock.monotonic() + seconds) % spacing, self._due)

    def _due(self) -> None:
        env, now = self._env, self._env.clock.monotonic()
        period = env.ray.health_check_period_ms / 1000
        # A syncer message, or a report of its load, is proof of life too.
        wait = self._node.last_heard + period * self._periods_of_trust() - now
        if wait > 0.001:
            self._failures = 0
            self._pending = self._due_in(min(wait, period))
            return
        self._sent_at = now
        # Naming the node exposes another raylet that has taken over its port.
        request = HealthCheckRequest(service=self._node.id.hex()).SerializeToString()
        timeout = env.ray.health_check_timeout_ms / 1000
        self._pending = env.peers.call(
            self._node.address, HEALTH_METHOD, request, self._answered, CallKind.PROBE, timeout
        )

    def _periods_of_trust(self) -> float:
        """More in a large cluster, which bounds the rate of probes. A raylet that crashes closes
        its stream, and so is found as soon as in a small one."""
        if self._node.id not in self._streaming:
            return 1
        return max(1, len(self._streaming) / _PROBES_PER_PERIOD)

    def _answered(self, reply: PeerReply) -> None:
        env = self._env
        env.latencies["health_check"].add(env.clock.monotonic() - self._sent_at)
        if reply.ok and reply.payload == SERVING:
            self._failures = 0
            self._node.last_heard = env.clock.monotonic()
        # Without the lease, it is we who may be cut off.
        elif env.outbox.is_in_charge and not self._stalled_meanwhile():
            self._failures += 1
            if self._failures == env.ray.health_check_failure_threshold:  # With 0, never.
                self._failed(self._node)
                return
        self._pending = self._due_in(env.ray.health_check_period_ms / 1000)

    def _stalled_meanwhile(self) -> bool:
        tolerated_stall = min(1.0, self._env.ray.health_check_timeout_ms / 2000)
        return self._env.clock.longest_stall_since(self._sent_at) > tolerated_stall

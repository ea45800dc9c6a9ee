"""gRPC core's settings, for the server and for outgoing channels."""

from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig

Options = dict[str, int | str]

_LEAN: Options = {
    "grpc.enable_channelz": 0,
    # Probing widens every stream's window, and with it what a client can make us buffer unread.
    "grpc.http2.bdp_probe": 0,
    "grpc.experimental.tcp_read_chunk_size": 1024,
    "grpc.experimental.tcp_min_read_chunk_size": 256,
    # A connection keeps its empty buffers. From 12 KiB on, gRPC makes them 64 KiB each and not 8,
    # and without a limit megabytes of them. grpcio has this from 1.84 on.
    "grpc.experimental.tcp_max_read_buffer_size": (12 << 10) - 1,
}
_UNACCEPTED_CALLS = 1_000_000
_HANDSHAKE_TIMEOUT_MS = 10_000
_REST_OF_SPEC_BYTES = 6 << 20
_NEVER_MS = 2**31 - 1
OPEN_CALL_BYTES = 16 << 10
_NARROWEST_WINDOW_BYTES, _WIDEST_WINDOW_BYTES = 16 << 10, 64 << 10


def server_options(settings: Settings, ray: RayConfig) -> Options:
    return _LEAN | {
        "grpc.so_reuseport": 0,
        # A compressed request could grow to the largest size in every slot. Ray sends none.
        "grpc.compression_enabled_algorithms_bitset": 1,
        "grpc.max_allowed_incoming_connections": settings.max_connections,
        # Until then a connection that says nothing counts towards that limit.
        "grpc.server_handshake_timeout_ms": _HANDSHAKE_TIMEOUT_MS,
        # Core holds a call from the moment that it arrives, so only its client can hold it back.
        "grpc.max_concurrent_streams": settings.max_calls_per_connection,
        # This counts answered calls that are not yet freed, and refuses a client within its limit.
        "grpc.http.overload_protection": 0,
        "grpc.max_receive_message_length": min(
            _largest_read(settings, ray), ray.max_grpc_message_size
        ),
        "grpc.max_send_message_length": ray.max_grpc_message_size,
        "grpc.http2.lookahead_bytes": _stream_window(settings),
        "grpc.keepalive_time_ms": ray.grpc_keepalive_time_ms,
        "grpc.keepalive_timeout_ms": ray.grpc_keepalive_timeout_ms,
        "grpc.keepalive_permit_without_calls": 0,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.http2.min_ping_interval_without_data_ms": min(
            60_000, ray.grpc_client_keepalive_time_ms
        ),
        # Left alone, core cancels calls at random once 1,000 wait for a slot, and Ray's clients
        # do not retry that. Our own admission empties this queue quickly, and has the limits.
        "grpc.server.max_pending_requests": _UNACCEPTED_CALLS,
        "grpc.server.max_pending_requests_hard_limit": _UNACCEPTED_CALLS,
        "grpc.server_max_unrequested_time_in_server": 3600,
    }


def _largest_read(settings: Settings, ray: RayConfig) -> int:
    """An actor that gRPC refuses never dies, so we read any that Ray sends, to tell it why."""
    largest_actor = max(0, ray.task_rpc_inlined_bytes_limit) + _REST_OF_SPEC_BYTES
    return max(settings.max_message_size, largest_actor)


def _stream_window(settings: Settings) -> int:
    """What a client may send of a request that we have yet to read. A larger request costs a round
    trip, so this is as wide as keeps all waiting calls within a fifth of the budget."""
    room = settings.memory_budget // 5 // settings.max_waiting_calls - OPEN_CALL_BYTES
    return max(_NARROWEST_WINDOW_BYTES, min(room, _WIDEST_WINDOW_BYTES))


def channel_options(ray: RayConfig, delivery_seconds: float | None = None) -> Options:
    """While keepalive is on, gRPC has the kernel drop a connection whose data stays undelivered
    for the keepalive's timeout. So a call arrives within `delivery_seconds`, or never."""
    timeout_ms = round(1000 * delivery_seconds) if delivery_seconds else None
    period_ms = max(0, ray.grpc_client_keepalive_time_ms) or _NEVER_MS
    return _LEAN | {
        "grpc.max_receive_message_length": ray.max_grpc_message_size,
        "grpc.max_send_message_length": ray.max_grpc_message_size,
        "grpc.enable_http_proxy": int(ray.grpc_enable_http_proxy),
        "grpc.enable_retries": 0,
        "grpc.minimal_stack": 1,  # Not for the server: it would lose its limit on a request's size.
        "grpc.service_config_disable_resolution": 1,
        "grpc.client_idle_timeout_ms": _NEVER_MS,
        # A port is reused by the next worker, which must not inherit the last one's back-off.
        "grpc.use_local_subchannel_pool": 1,
        "grpc.initial_reconnect_backoff_ms": 100,
        "grpc.max_reconnect_backoff_ms": 1000,
        "grpc.keepalive_time_ms": min(period_ms, _NEVER_MS - 1) if timeout_ms else period_ms,
        "grpc.keepalive_timeout_ms": timeout_ms or ray.grpc_client_keepalive_timeout_ms,
        "grpc.http2.max_pings_without_data": 0,
    }

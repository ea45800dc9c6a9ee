"""One connection to the Redis primary, be it named directly, by Sentinel or by Cluster."""

import contextlib
import re
import socket
import ssl
from collections.abc import Iterator, Sequence
from typing import Any

import redis
from redis.exceptions import ClusterDownError, MovedError, NoPermissionError

from gcs.base import ids
from gcs.base.errors import StartupError
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage.redis.layout import Command

Address = tuple[str, int]

_TIMEOUT_SECONDS = 5
_MAX_REDIRECTIONS = 4
_SEND_BYTES = 1 << 20
_PAGE_BYTES = 1 << 20
_PAGE_FIELDS = 1000
_FORBIDDEN = re.compile("NOPERM|unknown command")


class UnsuitableError(redis.RedisError):
    """Redis answers, but is set up in a way that cannot hold the store."""


FAILURES = (redis.RedisError, OSError)


class _Connection(redis.Connection):
    """redis-py's own TLS cannot send a server name other than the host."""

    tls: ssl.SSLContext | None = None
    server_name = ""

    def _connect(self) -> socket.socket:
        plain: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        if self.tls is None:
            return plain
        return self.tls.wrap_socket(plain, server_hostname=self.server_name or self.host)


class Link:
    """Used by one thread at a time. After any failure, `connect` again."""

    def __init__(
        self, flags: RayFlags, ray: RayConfig, probe_key: str, lease_seconds: float | None = None
    ) -> None:
        """With a lease, a dead connection must be given up before a standby loses patience."""
        self._flags = flags
        self._elects = ray.ENABLE_GCS_LEADER_ELECTION
        self._timeout = min(_TIMEOUT_SECONDS, max(1.0, lease_seconds or _TIMEOUT_SECONDS))
        self._probe_key = probe_key
        self._tls = _tls_context(ray) if flags.redis_enable_ssl else None
        self._server_name = ray.REDIS_SERVER_NAME
        self._given: Address = (flags.redis_address.strip("[]"), flags.redis_port)
        self._others: list[Address] = []
        """The given address's fellow Sentinels or Cluster nodes, for when it is the one to fail."""
        self._connection: Any = None
        self.address = ids.endpoint(*self._given)
        self.is_cluster = False
        self.missing_commands: list[str] = []
        """Those for fencing, where this user may not run them."""

    @property
    def can_fence(self) -> bool:
        return not self.missing_commands

    @property
    def has_transactions(self) -> bool:
        return self.can_fence or not self.is_cluster

    def connect(self) -> None:
        failures = []
        for address in dict.fromkeys([self._given, *self._others]):
            try:
                self._find_primary(address)
                return
            except FAILURES as error:
                failures.append(error)
        self.close()
        raise failures[0]

    def close(self) -> None:
        if self._connection is not None:
            self._connection.disconnect()
            self._connection = None

    def call(self, *command: bytes | memoryview | str | int) -> Any:
        return self.call_all([command])[0]

    def call_all(self, commands: Sequence[Command]) -> list[Any]:
        """One round trip. Not a redis-py pipeline, whose errors quote the values being written."""
        packed = [memoryview(piece) for piece in self._connection.pack_commands(commands)]
        # The timeout applies to each piece, so that a large value has time on a slow network.
        self._connection.send_packed_command(
            piece[start : start + _SEND_BYTES]
            for piece in packed
            for start in range(0, len(piece), _SEND_BYTES)
        )
        return [self._connection.read_response() for _ in commands]

    def scan(self, name: str) -> Iterator[list[tuple[bytes, bytes]]]:
        """A hash in pages of about the same size in bytes. A field may come twice."""
        cursor, count = b"0", 4
        while True:
            cursor, flat = self.call("HSCAN", name, cursor, "COUNT", count)
            yield list(zip(flat[::2], flat[1::2], strict=True))
            if cursor == b"0":
                return
            fitting = _PAGE_BYTES * count // (1 + sum(map(len, flat)))
            count = max(1, min(2 * count, fitting, _PAGE_FIELDS))

    def fetch(self, name: str, keys: list[bytes]) -> Iterator[list[tuple[bytes, bytes | None]]]:
        """Some fields of a hash, in pages as those of `scan`."""
        for start in range(0, len(keys), _PAGE_FIELDS):
            some, pages, size = keys[start : start + _PAGE_FIELDS], [list[bytes]()], 0
            lengths = self.call_all([("HSTRLEN", name, key) for key in some])
            for key, length in zip(some, lengths, strict=True):
                if (size := size + length) > _PAGE_BYTES and pages[-1]:
                    pages.append([])
                    size = length
                pages[-1].append(key)
            for page in pages:
                yield list(zip(page, self.call("HMGET", name, *page), strict=True))

    def describe(self, error: Exception) -> str:
        text = str(error).rstrip(".") or type(error).__name__
        # A server that does not know a command quotes its arguments.
        password = self._flags.redis_password
        return text.replace(password, "***") if password else text

    def _find_primary(self, address: Address) -> None:
        for _ in range(_MAX_REDIRECTIONS):
            self._open(address)
            if self._is_sentinel():
                address = self._ask_sentinel()
                continue
            self.is_cluster = b"cluster_enabled:1" in self.call("INFO", "CLUSTER")
            if self.is_cluster:
                self._inspect_cluster(address[0])
            try:
                self._check_commands()
                self._open(address)  # The check may have left a transaction open.
                return
            except MovedError as moved:
                address = (moved.host or address[0], moved.port)
        raise redis.ConnectionError("it keeps pointing to another server")

    def _check_commands(self) -> None:
        """Tries each in a transaction that is never run. Only a primary takes the writes."""
        key = self._probe_key
        trials: list[Command] = [
            ("EXEC",),
            ("WATCH", key),
            ("MULTI",),
            *((name, key, "probe") for name in ("HGET", "HMGET")),
            *((name, key) for name in ("GET", "HLEN")),
            ("HSCAN", key, 0),
            ("SET", key + "_TEXT", "", "XX"),
            *((name, key, "probe", 0) for name in ("HSET", "HINCRBY")),
            ("HDEL", key, "probe"),
        ]
        dispensable = {"WATCH", "MULTI", "EXEC"} if self.is_cluster else {"WATCH"}
        if self._elects:
            trials += [("HSTRLEN", key, "probe"), ("GETRANGE", key, 0, 0), ("WAIT", 0, 1)]
            trials.append(("SETRANGE", key, 0, ""))
            dispensable = set()
        missing = sorted(str(trial[0]) for trial in trials if self._is_forbidden(trial))
        if set(missing) - dispensable:
            raise UnsuitableError(f"it does not let this user run {', '.join(missing)} on {key}")
        self.missing_commands = missing

    def _is_forbidden(self, command: Command) -> bool:
        try:
            self.call(*command)
        except (MovedError, ClusterDownError, redis.ReadOnlyError):
            raise
        except redis.ResponseError as error:
            return isinstance(error, NoPermissionError) or bool(_FORBIDDEN.search(str(error)))
        return False

    def _open(self, address: Address) -> None:
        self.close()
        connection = self._connection = _Connection(  # type: ignore[no-untyped-call]
            *address,
            username=self._flags.redis_username or None,
            password=self._flags.redis_password or None,
            protocol=2,
            socket_timeout=self._timeout,
            socket_connect_timeout=self._timeout,
        )
        connection.tls, connection.server_name = self._tls, self._server_name

    def _is_sentinel(self) -> bool:
        try:
            return bool(self.call("INFO", "SENTINEL").strip())
        except redis.ResponseError:
            return False

    def _ask_sentinel(self) -> Address:
        primaries = [_pairs(each) for each in self.call("SENTINEL", "MASTERS")]
        if len(primaries) != 1:
            raise UnsuitableError(f"Sentinel must watch one primary, and watches {len(primaries)}")
        with contextlib.suppress(redis.ResponseError):
            sentinels = self.call("SENTINEL", "SENTINELS", primaries[0][b"name"])
            self._others = [_address(_pairs(each)) for each in sentinels] + self._others
            self._others = list(dict.fromkeys(self._others))[:8]
        return _address(primaries[0])

    def _inspect_cluster(self, host: str) -> None:
        ranges = self.call("CLUSTER", "SLOTS")
        if (shards := len({primary[2] for _, _, primary, *_ in ranges})) > 1:
            raise UnsuitableError(f"a Redis Cluster must have one shard, and this has {shards}")
        for _, _, *nodes in ranges[:1]:
            self._others = [((node[0] or b"").decode() or host, node[1]) for node in nodes]


def _pairs(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _address(entry: dict[bytes, bytes]) -> Address:
    return entry[b"ip"].decode(), int(entry[b"port"])


def _tls_context(ray: RayConfig) -> ssl.SSLContext:
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in Ray, the issuer is checked and the name is not: redirections give bare addresses.
        context.check_hostname = False
        if ray.REDIS_CA_CERT or ray.REDIS_CA_PATH:
            context.load_verify_locations(ray.REDIS_CA_CERT or None, ray.REDIS_CA_PATH or None)
        else:
            context.load_default_certs()
        if ray.REDIS_CLIENT_CERT:
            context.load_cert_chain(ray.REDIS_CLIENT_CERT, ray.REDIS_CLIENT_KEY or None)
    except OSError as error:
        raise StartupError(
            "Cannot load the files that Ray's settings REDIS_CA_CERT, REDIS_CLIENT_CERT and "
            f"REDIS_CLIENT_KEY name: {error.strerror}."
        ) from None
    return context

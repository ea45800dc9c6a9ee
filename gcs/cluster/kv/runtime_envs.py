"""References to uploaded packages. After its last one, a package becomes history."""

import functools
from collections import Counter
from collections.abc import Iterable

from gcs.base.errors import BadRequestError, RayCode, RayStatusError
from gcs.base.ledger import Usage
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.kv.owners import KvOwners
from gcs.cluster.kv.unused_packages import UnusedPackages
from gcs.cluster.rows import RowLoader
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.resumable import Steps
from gcs.ports.store import Table
from gcs.protos.common_pb2 import RuntimeEnvInfo
from gcs.protos.own_pb2 import PinRow

_OUR_SCHEME = "gcs://"
PACKAGE_PREFIX = _OUR_SCHEME.encode()
_PAGE_KEYS = 256
_REFERENCE_BYTES = 200
_PIN_BYTES = 500
_BUDGET_BYTES_PER_PIN = 16 << 10
_LONGEST_URI = 1024


def package_uris(info: RuntimeEnvInfo) -> tuple[str, ...]:
    uris = (info.uris.working_dir_uri, *info.uris.py_modules_uris)
    ours = (uri for uri in uris if uri.startswith(_OUR_SCHEME) and len(uri) <= _LONGEST_URI)
    return _shared(tuple(ours))


@functools.lru_cache(16)
def _shared(uris: tuple[str, ...]) -> tuple[str, ...]:
    """Most actors of a job have the same."""
    return uris


class RuntimeEnvs:
    def __init__(
        self, env: Environment, kv: KeyValues, owners: KvOwners, unused: UnusedPackages
    ) -> None:
        self._env = env
        self._kv = kv
        self._owners = owners
        self._unused = unused
        self._references: Counter[str] = Counter()
        self._pins: dict[str, int] = {}
        """Each with the time at which it expires."""
        self._unpin_timers: dict[str, Cancellable] = {}
        env.ledger.open("runtime_envs", self._usage)

    def load(self, loader: RowLoader) -> None:
        loader.read(
            Table.PINS, PinRow, lambda key, row: self._add_pin(key.decode(), row.expires_ms)
        )

    def resume(self) -> None:
        self._unused.resume()
        for uri, count in self._references.items():
            if count > (uri in self._pins):
                self._unused.discard(uri.encode())
        for uri in self._pins:
            self._unpin_later(uri)

    def is_in_use(self, key: bytes) -> bool:
        return key.decode(errors="replace") in self._references

    def hold(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._references[uri] += 1
            self._unused.discard(uri.encode())

    def release(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._references[uri] -= 1
            if self._references[uri] <= 0:
                del self._references[uri]
                self._retire(uri.encode())

    @property
    def unused(self) -> Usage:
        """What the packages that nothing holds take in the store."""
        return self._unused.stored

    def oldest_unused(self, limit: int) -> list[tuple[bytes, int]]:
        return [each for each in self._unused.oldest(limit) if not self.is_in_use(each[0])]

    def expire(self, key: bytes) -> None:
        self._kv.delete_flat(key)

    def sweep(self) -> Steps:
        """Finds uploads that nothing came to hold, and what another server has left."""
        store, start = self._env.store, b""
        while page := store.keys(Table.KV, PACKAGE_PREFIX, start, _PAGE_KEYS):
            start = page[-1] + b"\0"
            for key in page:
                is_known = key in self._unused or self.is_in_use(key) or len(key) > _LONGEST_URI
                if not is_known:
                    self._retire(key, was_held=False)
                yield

    def pin(self, uri: str, seconds: int) -> None:
        """Keep a package between its upload and the start of the job that needs it."""
        if len(uri) > _LONGEST_URI:
            raise BadRequestError(f"A package's URI may have {_LONGEST_URI} characters.")
        expires_ms = self._env.clock.now_ms() + 1000 * seconds
        if (
            uri not in self._pins
            and len(self._pins) * _BUDGET_BYTES_PER_PIN >= self._env.settings.memory_budget
        ):
            raise RayStatusError(
                RayCode.Invalid, f"The MEMORY_BUDGET allows {len(self._pins)} pinned packages."
            )
        if uri.startswith(_OUR_SCHEME) and expires_ms > self._pins.get(uri, 0):
            row = PinRow(expires_ms=expires_ms).SerializeToString()
            self._env.store.put(Table.PINS, uri.encode(), row)
            self._add_pin(uri, expires_ms)
            self._unpin_later(uri)
            if not self._unused.is_hidden(uri.encode()):  # Otherwise a new upload replaces it.
                self._unused.discard(uri.encode())

    def _retire(self, key: bytes, *, was_held: bool = True) -> None:
        if (size := self._env.store.size(Table.KV, key)) is None:
            return
        if size > self._env.settings.history_size:  # It would push out all else, and then go too.
            self.expire(key)
        else:
            if was_held:
                self._owners.disown(key)
            self._unused.add(key, size, was_held=was_held)

    def _add_pin(self, uri: str, expires_ms: int) -> None:
        if uri not in self._pins:
            self._references[uri] += 1
        self._pins[uri] = expires_ms

    def _unpin_later(self, uri: str) -> None:
        if timer := self._unpin_timers.get(uri):
            timer.cancel()
        seconds = (self._pins[uri] - self._env.clock.now_ms()) / 1000
        self._unpin_timers[uri] = self._env.clock.call_later(seconds, lambda: self._unpin(uri))

    def _unpin(self, uri: str) -> None:
        del self._pins[uri], self._unpin_timers[uri]
        self._env.store.delete(Table.PINS, uri.encode())
        self.release([uri])

    def _usage(self) -> Usage:
        count = len(self._references)
        return Usage(count, count * _REFERENCE_BYTES + len(self._pins) * _PIN_BYTES)

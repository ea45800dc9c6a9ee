"""References to uploaded packages. A package is deleted with its last reference."""

from collections import Counter
from collections.abc import Iterable

from gcs.base.errors import BadRequestError, RayCode, RayStatusError
from gcs.base.ledger import Usage
from gcs.cluster.kv.key_values import KeyValues
from gcs.cluster.rows import RowLoader
from gcs.ports.clock import Cancellable
from gcs.ports.environment import Environment
from gcs.ports.store import Table
from gcs.protos.common_pb2 import RuntimeEnvInfo
from gcs.protos.own_pb2 import PinRow

_OUR_SCHEME = "gcs://"
_REFERENCE_BYTES = 200
_PIN_BYTES = 500
_BUDGET_BYTES_PER_PIN = 16 << 10
_LONGEST_URI = 1024


def package_uris(info: RuntimeEnvInfo) -> tuple[str, ...]:
    uris = (info.uris.working_dir_uri, *info.uris.py_modules_uris)
    return tuple(uri for uri in uris if uri.startswith(_OUR_SCHEME))


class RuntimeEnvs:
    def __init__(self, env: Environment, kv: KeyValues) -> None:
        self._env = env
        self._kv = kv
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
        for uri in self._pins:
            self._unpin_later(uri)

    def is_in_use(self, key: bytes) -> bool:
        return key.decode(errors="replace") in self._references

    def hold(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._references[uri] += 1

    def release(self, uris: Iterable[str]) -> None:
        for uri in uris:
            self._references[uri] -= 1
            if self._references[uri] <= 0:
                del self._references[uri]
                self._kv.delete(b"", uri.encode())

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

    def _add_pin(self, uri: str, expires_ms: int) -> None:
        if uri not in self._pins:
            self.hold([uri])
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

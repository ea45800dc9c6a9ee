"""Saves who holds what, and what has happened, in the store. `gcs inspect` reads it afterwards."""

import json
import math
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from gcs import __version__
from gcs.base.json_types import Json
from gcs.diagnostics.holders import HolderReport
from gcs.memory.governor import Governor
from gcs.ports.environment import Environment
from gcs.ports.keys import LOCAL_PREFIX
from gcs.ports.store import Store, Table
from gcs.storage.ending import Ending

PERIOD_SECONDS = 10
_MAX_SAMPLES = 6 * 3600 // PERIOD_SECONDS
_MAX_BYTES = 8 << 20
_TOP = 10
_NOTABLE_STALL_SECONDS = 1.0
_SAMPLE_PREFIX = LOCAL_PREFIX + b"sample/"
_STARTS_KEY = LOCAL_PREFIX + b"starts"


def read_samples(store: Store) -> Iterator[Json]:
    """Oldest first."""
    for _, row in store.items(Table.META, _SAMPLE_PREFIX):
        with suppress(zlib.error, ValueError):
            yield json.loads(zlib.decompress(row))


class Recorder:
    def __init__(
        self,
        env: Environment,
        governor: Governor,
        holders: HolderReport,
        disk_bytes: Callable[[], int],
    ) -> None:
        self._env = env
        self._governor = governor
        self._holders = holders
        self._disk_bytes = disk_bytes
        self._saved_at = -math.inf
        keys = env.store.keys(Table.META, _SAMPLE_PREFIX)
        self._count = len(keys)
        self._bytes = sum(env.store.size(Table.META, key) or 0 for key in keys)
        self._serial = int.from_bytes(keys[-1][-8:]) if keys else 0
        starts = env.store.get(Table.META, _STARTS_KEY) or b""
        self._restarts = int(starts) if starts.isdigit() else 0

    def status(self) -> Json:
        return {"restarts": self._restarts}

    def note_start(self, ending: Ending | None, last_exit: str | None) -> None:
        """The last server's own word for how it ended, and its supervisor's."""
        self._env.store.put(Table.META, _STARTS_KEY, b"%d" % (self._restarts + 1))
        text = f"lean-gcs {__version__} started as process {os.getpid()}."
        if ending:
            text += f" Of the server before it: {ending.text}"
        elif last_exit:
            text += f" The server before it {last_exit}."
        self._env.audit.note("restart" if self._restarts else "start", text)

    def tick(self, lag: float) -> None:
        if lag >= _NOTABLE_STALL_SECONDS:
            self._env.audit.note("stall", f"The event loop stalled for {lag:.1f} s.")
        if self._env.clock.monotonic() - self._saved_at >= PERIOD_SECONDS:
            self.save()

    def save_early(self) -> None:
        """Memory runs short, so the server may not last until the next one is due."""
        if self._env.clock.monotonic() - self._saved_at >= PERIOD_SECONDS / 2:
            self.save()

    def save(self) -> None:
        store, self._saved_at = self._env.store, self._env.clock.monotonic()
        if store.is_disk_full:
            return
        row = zlib.compress(json.dumps(self._sample()).encode())
        self._serial += 1
        store.put(Table.META, _SAMPLE_PREFIX + self._serial.to_bytes(8), row)
        self._count, self._bytes = self._count + 1, self._bytes + len(row)
        while self._count > _MAX_SAMPLES or self._bytes > _MAX_BYTES:
            ((key, oldest),) = store.items(Table.META, _SAMPLE_PREFIX, limit=1)
            store.delete(Table.META, key)
            self._count, self._bytes = self._count - 1, self._bytes - len(oldest)

    def _sample(self) -> Json:
        accounts = self._env.ledger.usage()
        return {
            "time_ms": self._env.clock.now_ms(),
            "rss_bytes": self._governor.rss,
            "budget_bytes": self._governor.budget,
            "is_refusing": self._governor.is_refusing,
            "disk_bytes": self._disk_bytes(),
            "ram": {name: usage.bytes for name, usage in accounts.items() if usage.bytes},
            "holders": self._holders.largest(_TOP),
            "notes": [note._asdict() for note in self._env.audit.take_notes()],
        }

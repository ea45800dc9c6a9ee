"""The keys that an elected leader has changed lately, so that standbys can fetch those rows alone.

It is one string, used as a ring, so it never grows. Three fields of the mark describe it:

- `log_end` counts the bytes ever appended.
- `log_done` is how far the rows have been written too. It lags only on a Cluster, where the keys
  and their rows cannot share a transaction.
- `log_id` changes whenever the log does not lead from what a standby has to what Redis has.
"""

import os
import struct
from collections.abc import Iterable, Iterator

from gcs.ports.store import Table
from gcs.storage.redis.fence import Fields, Mark
from gcs.storage.redis.layout import Command

RING_BYTES = 8 << 20
_LARGEST_ENTRY = RING_BYTES // 4
_HEADER = struct.Struct(">BI")  # The lengths of the table's name and of the key.


def begin(name: str) -> tuple[list[Command], Fields]:
    """The ring takes all its room at once, so that a full Redis can still log a delete."""
    fields: Fields = {"log_id": 1 + int.from_bytes(os.urandom(7)), "log_end": 0, "log_done": 0}
    return [("SETRANGE", name, RING_BYTES - 1, b"\0")], fields


def append(name: str, end: int, keys: Iterable[tuple[Table, bytes]]) -> tuple[list[Command], int]:
    """The commands, and the new end."""
    entry = b"".join(
        _HEADER.pack(len(table), len(key)) + table.encode() + key for table, key in keys
    )
    if len(entry) > _LARGEST_ENTRY:
        return [], end + RING_BYTES  # That leaves every standby too far behind, so it loads all.
    commands: list[Command] = []
    written = 0
    for offset, size in _spans(end, end + len(entry)):
        commands.append(("SETRANGE", name, offset, entry[written : written + size]))
        written += size
    return commands, end + len(entry)


def reaches_back(mark: Mark, to: Mark) -> bool:
    """Whether it holds every change since `to`. The next entry may be in the ring already."""
    is_same_log = mark.is_elected and mark.log_id == to.log_id != 0
    return is_same_log and 0 <= mark.log_end - to.log_done <= RING_BYTES - _LARGEST_ENTRY


def read(name: str, start: int, end: int) -> list[Command]:
    return [("GETRANGE", name, offset, offset + size - 1) for offset, size in _spans(start, end)]


def parse(entries: bytes) -> Iterator[tuple[Table, bytes]]:
    position = 0
    while position < len(entries):
        name_size, key_size = _HEADER.unpack_from(entries, position)
        key_start = position + _HEADER.size + name_size
        name = entries[position + _HEADER.size : key_start].decode()
        position = key_start + key_size
        yield Table(name), entries[key_start:position]


def _spans(start: int, end: int) -> Iterator[tuple[int, int]]:
    """One place in the ring with its size, or two where it wraps."""
    while start < end:
        offset = start % RING_BYTES
        yield offset, (size := min(end - start, RING_BYTES - offset))
        start += size

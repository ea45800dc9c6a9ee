"""Rows compressed together. Attempts of one function differ in little but their ids and times."""

from array import array
from collections.abc import Mapping
from itertools import accumulate

import lz4.block

_ROW_OVERHEAD_BYTES = 24


class Pack:
    """It never changes, so a listing may keep it. It is freed with the last of its rows."""

    __slots__ = ("_data", "_ends", "_keys", "live", "size")

    def __init__(self, rows: Mapping[bytes, bytes]) -> None:
        self._keys = tuple(rows)
        self._ends = array("Q", accumulate(map(len, rows.values())))
        self._data: bytes = lz4.block.compress(b"".join(rows.values()))
        self.live = len(rows)
        self.size = len(self._data) + len(rows) * _ROW_OVERHEAD_BYTES

    def rows(self) -> dict[bytes, bytes]:
        joined = lz4.block.decompress(self._data)
        spans = zip(self._keys, [0, *self._ends], self._ends, strict=False)
        return {key: joined[start:end] for key, start, end in spans}


class Unpacker:
    """Neighbours share a pack, so it keeps the last one open."""

    def __init__(self) -> None:
        self._pack: Pack | None = None
        self._rows: dict[bytes, bytes] = {}

    def __call__(self, key: bytes, held: bytes | Pack) -> bytes:
        if isinstance(held, bytes):
            return held
        if held is not self._pack:
            self._pack, self._rows = held, held.rows()
        return self._rows[key]

"""Syncer messages, framed and in order of arrival.

Neighbours are kept joined in blocks, so that what a raylet lacks is a few ready pieces of bytes,
however many nodes there are.
"""

from bisect import bisect_left, bisect_right

_BLOCK_FRAMES = 128
_BLOCK_BYTES = 64 << 10


class _Block:
    __slots__ = ("frames", "joined", "serials", "size")

    def __init__(self) -> None:
        self.serials: list[int] = []
        self.frames: list[bytes] = []
        self.size = 0
        self.joined: bytes | None = None

    def has_room(self, frames: int, size: int) -> bool:
        return len(self.frames) + frames <= _BLOCK_FRAMES and self.size + size <= _BLOCK_BYTES

    def extend(self, serials: list[int], frames: list[bytes], size: int) -> None:
        self.serials += serials
        self.frames += frames
        self.size += size
        self.joined = None

    def remove(self, serial: int) -> None:
        position = bisect_left(self.serials, serial)
        del self.serials[position]
        self.size -= len(self.frames.pop(position))
        self.joined = None

    def since(self, serial: int, left_out: int) -> bytes:
        serials = self.serials
        has_left_out = serial < left_out and serials[0] <= left_out <= serials[-1]
        if serial < serials[0] and not has_left_out:
            self.joined = self.joined or b"".join(self.frames)
            return self.joined
        frames = self.frames[(start := bisect_right(serials, serial)) :]
        if has_left_out:
            del frames[bisect_left(serials, left_out) - start]
        return b"".join(frames)


def _last_serial(block: _Block) -> int:
    return block.serials[-1]


class SyncLog:
    """It keeps the newest message of each node."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        """None is empty."""
        self._serial_of: dict[bytes, int] = {}
        self.last_serial = 0

    def __len__(self) -> int:
        return len(self._serial_of)

    @property
    def frame_bytes(self) -> int:
        """Joining a single frame makes no copy."""
        copied = (each for each in self._blocks if each.joined and len(each.frames) > 1)
        return sum(each.size for each in (*self._blocks, *copied))

    def put(self, node_id: bytes, serial: int, frame: bytes) -> None:
        self.drop(node_id)
        self._serial_of[node_id] = self.last_serial = serial
        if not self._blocks or not self._blocks[-1].has_room(1, len(frame)):
            self._blocks.append(_Block())
        self._blocks[-1].extend([serial], [frame], len(frame))

    def drop(self, node_id: bytes) -> None:
        if (serial := self._serial_of.pop(node_id, None)) is None:
            return
        blocks = self._blocks
        block = blocks[position := bisect_left(blocks, serial, key=_last_serial)]
        block.remove(serial)
        if not block.frames:
            del blocks[position]
        elif position and blocks[position - 1].has_room(len(block.frames), block.size):
            blocks[position - 1].extend(block.serials, block.frames, block.size)
            del blocks[position]

    def since(self, serial: int, reader_id: bytes) -> list[bytes]:
        """Those after that serial, but for the reader's own. Each piece is whole frames."""
        if serial >= self.last_serial:
            return []
        own = self._serial_of.get(reader_id, 0)
        start = bisect_right(self._blocks, serial, key=_last_serial)
        return [piece for block in self._blocks[start:] if (piece := block.since(serial, own))]

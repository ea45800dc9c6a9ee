"""Syncer messages, framed and in order of arrival, so that a batch is a slice of them joined."""

from bisect import bisect_left, bisect_right

_SLACK_ENTRIES = 64


class SyncLog:
    """It keeps the newest message of each node."""

    def __init__(self) -> None:
        self._serials: list[int] = []
        self._frames: list[bytes] = []
        """Empty where one was dropped."""
        self._serial_of: dict[bytes, int] = {}
        self.last_serial = 0
        self.frame_bytes = 0

    def __len__(self) -> int:
        return len(self._serial_of)

    def put(self, node_id: bytes, serial: int, frame: bytes) -> None:
        self.drop(node_id)
        self._serial_of[node_id] = self.last_serial = serial
        self._serials.append(serial)
        self._frames.append(frame)
        self.frame_bytes += len(frame)

    def drop(self, node_id: bytes) -> None:
        if (serial := self._serial_of.pop(node_id, None)) is None:
            return
        position = bisect_left(self._serials, serial)
        self.frame_bytes -= len(self._frames[position])
        self._frames[position] = b""
        if len(self._frames) > 2 * len(self) + _SLACK_ENTRIES:
            self._serials = list(self._serial_of.values())
            self._frames = list(filter(None, self._frames))

    def since(self, serial: int, reader_id: bytes) -> list[bytes]:
        """Those after that serial, but for the reader's own."""
        start = bisect_right(self._serials, serial)
        frames = self._frames[start:]
        if (own := self._serial_of.get(reader_id, 0)) > serial:
            frames[bisect_left(self._serials, own) - start] = b""
        return frames

"""HTTP/2 framing and flow control, shared by both ends of a connection."""

import asyncio
import struct
from collections import deque
from typing import cast

import hpack

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 0x1
END_HEADERS = 0x4

_MAX_CONCURRENT_STREAMS, _INITIAL_WINDOW_SIZE, _MAX_FRAME_SIZE = 3, 4, 5
_DEFAULT_WINDOW_BYTES, _DEFAULT_FRAME_BYTES = 65_535, 16_384
_WINDOW_BYTES = 4 << 20  # What Ray's clients announce.
_DECODED_BLOCKS_MAX = 64
_UNCOUNTED_STREAMS = 16  # The syncer's, and calls that began before the peer's settings came.

_FRAME_HEAD = struct.Struct(">IBI")  # Length and type share the first word.
_MESSAGE_HEAD = struct.Struct(">BI")
_SETTING = struct.Struct(">HI")

Headers = dict[str, str]


def frame(kind: int, flags: int, stream_id: int, payload: bytes | memoryview = b"") -> bytes:
    return _FRAME_HEAD.pack(len(payload) << 8 | kind, flags, stream_id) + payload


def _window_update(stream_id: int, size: int) -> bytes:
    return frame(WINDOW_UPDATE, 0, stream_id, size.to_bytes(4))


class Stream:
    """One call. Subclasses decide what its messages and its end mean."""

    __slots__ = ("closing_frame", "id", "inbox", "outbox", "send_window", "unacknowledged")

    def __init__(self) -> None:
        self.id = 0
        self.send_window = 0
        self.unacknowledged = 0
        self.inbox = bytearray()
        self.outbox: deque[memoryview] | None = None
        self.closing_frame = b""

    def on_message(self, message: bytes) -> None:
        raise NotImplementedError

    def on_reset(self, error_code: int | None) -> None:
        """The peer reset the stream, or (with None) the connection was lost."""
        raise NotImplementedError


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, *, is_client: bool) -> None:
        self.streams: dict[int, Stream] = {}
        self.accepts_calls = True
        self.room: asyncio.Semaphore | None = None
        """For calls, once the peer has said how many it takes."""
        self._greeting = PREFACE if is_client else b""
        self._preface_bytes_due = 0 if is_client else len(PREFACE)
        self._partial = bytearray()
        self._partial_bytes_due = 0
        self._unacknowledged = 0
        self._send_window = self._stream_send_window = _DEFAULT_WINDOW_BYTES
        self._frame_bytes_max = _DEFAULT_FRAME_BYTES
        self._blocked: dict[int, Stream] = {}
        self._decoder = hpack.Decoder()
        self._decoded: dict[bytes, Headers] = {}

    def on_headers(self, stream_id: int, headers: Headers, ends_stream: bool) -> None:
        raise NotImplementedError

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        settings = _SETTING.pack(_INITIAL_WINDOW_SIZE, _WINDOW_BYTES)
        settings += _SETTING.pack(_MAX_FRAME_SIZE, _WINDOW_BYTES)
        widening = _window_update(0, _WINDOW_BYTES - _DEFAULT_WINDOW_BYTES)
        self.write(self._greeting + frame(SETTINGS, 0, 0, settings) + widening)

    def connection_lost(self, exc: Exception | None) -> None:
        self.accepts_calls = False
        streams, self.streams = self.streams, {}
        self._blocked.clear()
        for stream in streams.values():
            stream.on_reset(None)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def open(self, stream: Stream, stream_id: int) -> None:
        stream.id, stream.send_window = stream_id, self._stream_send_window
        self.streams[stream_id] = stream

    def send_message(
        self, stream: Stream, message: bytes, *, before: bytes = b"", after: bytes = b""
    ) -> None:
        """Send one gRPC message between two ready-made frames, as flow control allows."""
        data = _MESSAGE_HEAD.pack(0, len(message)) + message
        room = min(self._send_window, stream.send_window, self._frame_bytes_max)
        if len(data) <= room and not stream.outbox:
            self._send_window -= len(data)
            stream.send_window -= len(data)
            self.write(before + frame(DATA, 0, stream.id, data) + after)
            return
        self.write(before)
        stream.outbox = stream.outbox or deque()
        stream.outbox.append(memoryview(data))
        stream.closing_frame = after
        self._blocked[stream.id] = stream
        self._send_blocked()

    def _send_blocked(self) -> None:
        """Costs what it sends: thousands of streams may wait for the connection's window."""
        drained = []
        for stream in self._blocked.values():
            if self._send_window <= 0:
                break
            while stream.outbox and (room := min(self._send_window, stream.send_window)) > 0:
                data = stream.outbox.popleft()
                size = min(len(data), room, self._frame_bytes_max)
                if size < len(data):
                    stream.outbox.appendleft(data[size:])
                self._send_window -= size
                stream.send_window -= size
                self.write(frame(DATA, 0, stream.id, data[:size]))
            if not stream.outbox:
                self.write(stream.closing_frame)
                drained.append(stream.id)
        for stream_id in drained:
            del self._blocked[stream_id]

    def data_received(self, data: bytes) -> None:
        if self._preface_bytes_due:
            skipped = min(self._preface_bytes_due, len(data))
            self._preface_bytes_due -= skipped
            data = data[skipped:]
        if self._partial:
            self._partial += data
            if len(self._partial) < self._partial_bytes_due:
                return
            data, self._partial = bytes(self._partial), bytearray()
        start, size = 0, len(data)
        while size - start >= _FRAME_HEAD.size:
            word, flags, stream_id = _FRAME_HEAD.unpack_from(data, start)
            end = start + _FRAME_HEAD.size + (word >> 8)
            if end > size:
                self._partial_bytes_due = end - start
                break
            payload = data[start + _FRAME_HEAD.size : end]
            start = end
            if word & 0xFF == DATA:
                self._on_data(stream_id, payload)
            else:
                self._on_control(word & 0xFF, flags, stream_id, payload)
        else:
            self._partial_bytes_due = 0
        if start < size:
            self._partial += memoryview(data)[start:]

    def _on_data(self, stream_id: int, payload: bytes) -> None:
        self._unacknowledged += len(payload)
        if self._unacknowledged > _WINDOW_BYTES // 4:
            self.write(_window_update(0, self._unacknowledged))
            self._unacknowledged = 0
        if (stream := self.streams.get(stream_id)) is None:
            return
        stream.unacknowledged += len(payload)
        if stream.unacknowledged > _WINDOW_BYTES // 4:
            self.write(_window_update(stream_id, stream.unacknowledged))
            stream.unacknowledged = 0
        inbox = stream.inbox
        inbox += payload
        while len(inbox) >= _MESSAGE_HEAD.size:
            end = _MESSAGE_HEAD.size + _MESSAGE_HEAD.unpack_from(inbox)[1]
            if len(inbox) < end:
                break
            message = bytes(memoryview(inbox)[_MESSAGE_HEAD.size : end])
            del inbox[:end]
            stream.on_message(message)

    def _on_control(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == HEADERS:
            if flags & ~END_STREAM != END_HEADERS:
                raise NotImplementedError("padded, prioritised or continued HTTP/2 headers")
            self.on_headers(stream_id, self._decode(payload), bool(flags & END_STREAM))
        elif kind == WINDOW_UPDATE:
            if stream_id == 0:
                self._send_window += int.from_bytes(payload)
            elif stream := self.streams.get(stream_id) or self._blocked.get(stream_id):
                stream.send_window += int.from_bytes(payload)
            if self._blocked:
                self._send_blocked()
        elif kind == PING and not flags & ACK:
            self.write(frame(PING, ACK, 0, payload))
        elif kind == SETTINGS and not flags & ACK:
            self._apply_settings(payload)
        elif kind == RST_STREAM:
            self._blocked.pop(stream_id, None)
            if stream := self.streams.pop(stream_id, None):
                stream.on_reset(int.from_bytes(payload))
        elif kind == GOAWAY:
            self.accepts_calls = False

    def _apply_settings(self, payload: bytes) -> None:
        for name, value in _SETTING.iter_unpack(payload):
            if name == _INITIAL_WINDOW_SIZE:
                for stream in (self.streams | self._blocked).values():
                    stream.send_window += value - self._stream_send_window
                self._stream_send_window = value
            elif name == _MAX_FRAME_SIZE:
                self._frame_bytes_max = value
            elif name == _MAX_CONCURRENT_STREAMS and not self.room:
                self.room = asyncio.Semaphore(max(1, value - _UNCOUNTED_STREAMS))
        self.write(frame(SETTINGS, ACK, 0))
        self._send_blocked()

    def _decode(self, block: bytes) -> Headers:
        """Decode a header block. Its meaning holds, and is cached, until the table changes."""
        if (headers := self._decoded.get(block)) is not None:
            return headers
        table = self._decoder.header_table.dynamic_entries
        table_before = list(table)
        headers = cast(Headers, dict(self._decoder.decode(block)))
        if list(table) == table_before and len(self._decoded) < _DECODED_BLOCKS_MAX:
            self._decoded[block] = headers
        else:
            self._decoded.clear()
        return headers

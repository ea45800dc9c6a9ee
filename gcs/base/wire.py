"""Protobuf framing by hand, so that stored rows join into replies without being parsed."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from google.protobuf.message import Message

_ONE_BYTE = [bytes([value]) for value in range(128)]
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def varint(value: int) -> bytes:
    if value < 0x80:
        return _ONE_BYTE[value]
    if value < 0x4000:
        return bytes((value & 0x7F | 0x80, value >> 7))
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


class Field:
    """Frames values as one field of a message. Its number comes from the descriptor."""

    __slots__ = ("_tag", "_varint_tag", "number")

    def __init__(self, message: "type[Message]", name: str) -> None:
        self.number: int = message.DESCRIPTOR.fields_by_name[name].number
        self._tag = varint(self.number << 3 | _DELIMITED)
        self._varint_tag = varint(self.number << 3)

    def integer(self, value: int) -> bytes:
        """For a value that is not negative."""
        return self._varint_tag + varint(value)

    def header(self, size: int) -> bytes:
        """What precedes a message, string or bytes value of `size` bytes."""
        return self._tag + varint(size)

    def frame(self, payload: bytes) -> bytes:
        return self._tag + varint(len(payload)) + payload

    def repeated(self, payloads: Iterable[bytes]) -> bytes:
        tag = self._tag
        parts: list[bytes] = []
        for payload in payloads:
            parts += (tag, varint(len(payload)), payload)
        return b"".join(parts)


def scan(message: bytes | memoryview) -> Iterator[tuple[int, int | memoryview]]:
    """Each field's number and value, without copying. Raises ValueError on damage."""
    view, position = memoryview(message), 0
    while position < len(view):
        tag, position = _read_varint(view, position)
        kind = tag & 7
        if kind == _VARINT:
            value, position = _read_varint(view, position)
            yield tag >> 3, value
            continue
        if kind == _DELIMITED:
            size, position = _read_varint(view, position)
        elif kind in (_FIXED64, _FIXED32):
            size = 8 if kind == _FIXED64 else 4
        else:
            raise ValueError(f"unknown wire type {kind}")
        if position + size > len(view):
            raise ValueError("a field runs past the end of the message")
        yield tag >> 3, view[position : position + size]
        position += size


def slices(message: memoryview, size: int) -> Iterator[memoryview]:
    """Runs of whole fields, of `size` bytes or less unless a run is one field."""
    start = position = 0
    while position < len(message):
        tag, end = _read_varint(message, position)
        kind = tag & 7
        if kind in (_VARINT, _DELIMITED):
            value, end = _read_varint(message, end)
            end += value if kind == _DELIMITED else 0
        elif kind in (_FIXED64, _FIXED32):
            end += 8 if kind == _FIXED64 else 4
        else:
            raise ValueError(f"unknown wire type {kind}")
        if end - start > size and position > start:
            yield message[start:position]
            start = position
        position = end
    yield message[start:]


def _read_varint(view: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(view[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number has no end")

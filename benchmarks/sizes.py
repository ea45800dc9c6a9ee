"""Byte counts as people write and read them."""

from pydantic import ByteSize, TypeAdapter, ValidationError

MIB = 1 << 20


def parse_size(text: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(text))
    except ValidationError:
        raise ValueError(f"{text!r} is not a size such as 96MiB") from None


def mib(size_bytes: float) -> str:
    return f"{size_bytes / MIB:,.1f}"

"""A dict or set that has lost its entries keeps the table that they needed, until it next grows."""

import sys
from typing import Any, TypeVar

T = TypeVar("T")

Index = dict[Any, Any] | set[Any]

_WORTH_REBUILDING_BYTES = 64 << 10
_SPARSE_BYTES_PER_ENTRY = 512  # Just after it has grown, the roomiest kind takes half of this.


def rebuild_if_sparse(index: Index) -> None:
    """In place and in order, so whoever holds it is none the wiser."""
    if sys.getsizeof(index) < _WORTH_REBUILDING_BYTES + len(index) * _SPARSE_BYTES_PER_ENTRY:
        return
    entries = list(index.items() if isinstance(index, dict) else index)
    index.clear()
    index.update(entries)


def remove_member(index: dict[bytes, dict[T, None]], key: bytes, member: T) -> None:
    """A key goes with its last member."""
    if members := index.get(key):
        members.pop(member, None)
        if not members:
            del index[key]

"""The `_pb2` modules are generated from `protos/` by `make protos`. Each loads through `load`."""

import sys
from collections.abc import Callable
from typing import Any

_edits: list[Callable[[bytes], bytes]] = []


def edit_on_load(edit: Callable[[bytes], bytes]) -> None:
    """`edit` takes and returns a serialized file descriptor."""
    if any(name.startswith(f"{__name__}.") for name in sys.modules):
        raise RuntimeError("A schema has been loaded already.")
    _edits.append(edit)


def load(schema: bytes) -> Any:
    from google.protobuf import descriptor_pool

    for edit in _edits:
        schema = edit(schema)
    return descriptor_pool.Default().AddSerializedFile(schema)

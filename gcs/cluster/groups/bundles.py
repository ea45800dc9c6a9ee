"""Bundles as bytes. Most ask for the same as the last, and protobuf's maps are slow to read."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from gcs.base import ids
from gcs.base.errors import BadRequestError
from gcs.base.sliced import Sliced
from gcs.base.wire import Field
from gcs.placement import shapes
from gcs.placement.labels import parse_selector
from gcs.placement.shapes import Need, Shape
from gcs.protos.groups_pb2 import Bundle

_ID = Field(Bundle, "bundle_id")
_GROUP_ID = Field(Bundle.BundleIdentifier, "placement_group_id")
_INDEX = Field(Bundle.BundleIdentifier, "bundle_index")
_NODE_ID = Field(Bundle, "node_id")
_CACHED_NEEDS = 32
_LARGEST_CACHED_BYTES = 256


class Contents(NamedTuple):
    needs: list[Need]
    """By index, like `node_ids`."""
    node_ids: list[bytes]
    templates: dict[Need, bytes]
    """What a raylet is asked for."""
    total: Shape


def read(bundles: Iterable[Bundle]) -> Sliced[Contents]:
    needs: list[Need] = []
    node_ids: list[bytes] = []
    templates: dict[Need, bytes] = {}
    shared: dict[Need, Need] = {}
    bare, last = Bundle(), None
    for index, bundle in enumerate(bundles):
        yield
        node_id = bundle.node_id
        node_ids.append(b"" if not node_id or ids.is_nil(node_id) else node_id)
        bare.CopyFrom(bundle)
        bare.ClearField("bundle_id")
        bare.ClearField("node_id")
        if (template := bare.SerializeToString()) == last:
            needs.append(needs[-1])
            continue
        last = template
        parse = _read_small_need if len(template) <= _LARGEST_CACHED_BYTES else _read_need
        if (need := parse(template)) is None:
            raise BadRequestError(f"bundle {index} must ask for more than 0 of each resource")
        needs.append(shared.setdefault(need, need))
        if len(shared) > len(templates):
            templates[need] = _for_raylet(template)
    total: shapes.Amounts = {}
    for need, alike in groupby(needs):
        shapes.add(total, need.shape, len(list(alike)))
        yield
    return Contents(needs, node_ids, templates, shapes.shared(tuple(sorted(total.items()))))


def spec(template: bytes, group_id: bytes, index: int, node_id: bytes) -> bytes:
    bundle_id = _GROUP_ID.frame(group_id) + _INDEX.integer(index)
    return _ID.frame(bundle_id) + template + _NODE_ID.frame(node_id)


def _for_raylet(template: bytes) -> bytes:
    """A raylet aborts when it commits an implicit resource, so those are counted here alone."""
    if shapes.IMPLICIT_PREFIX.encode() not in template:
        return template
    bundle = Bundle.FromString(template)
    for name in shapes.implicit_names(bundle.unit_resources):
        del bundle.unit_resources[name]
    if not bundle.unit_resources:  # It aborts on an empty bundle too.
        bundle.unit_resources["memory"] = 1
    return bundle.SerializeToString()


def _read_need(template: bytes) -> Need | None:
    bundle = Bundle.FromString(template)
    asked = {name: bundle.unit_resources[name] for name in bundle.unit_resources}
    shapes.require_amounts(asked)
    # A raylet aborts on a bundle without resources, or with none of one that it names.
    if not asked or not all(asked.values()):
        return None
    selector = parse_selector(bundle.label_selector) if bundle.label_selector else ()
    return Need(shapes.to_shape(asked), selector)


_read_small_need = lru_cache(_CACHED_NEEDS)(_read_need)

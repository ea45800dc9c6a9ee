"""Bundles as bytes. Most ask for the same as the last, and protobuf's maps are slow to read."""

from collections.abc import Iterable
from functools import lru_cache

from gcs.base.errors import BadRequestError
from gcs.base.sliced import Sliced
from gcs.base.wire import Field
from gcs.placement import shapes
from gcs.placement.labels import parse_selector
from gcs.placement.shapes import Need
from gcs.protos.groups_pb2 import Bundle

_ID = Field(Bundle, "bundle_id")
_GROUP_ID = Field(Bundle.BundleIdentifier, "placement_group_id")
_INDEX = Field(Bundle.BundleIdentifier, "bundle_index")
_NODE_ID = Field(Bundle, "node_id")
_CACHED_NEEDS = 32
_LARGEST_CACHED_BYTES = 256

Needs = tuple[list[Need], dict[Need, bytes]]
"""What each bundle asks for, and for each such need what a raylet is asked for."""


def read_needs(bundles: Iterable[Bundle]) -> Sliced[Needs]:
    needs: list[Need] = []
    templates: dict[Need, bytes] = {}
    shared: dict[Need, Need] = {}
    bare, last = Bundle(), None
    for index, bundle in enumerate(bundles):
        yield
        bare.CopyFrom(bundle)
        bare.ClearField("bundle_id")
        bare.ClearField("node_id")
        if (template := bare.SerializeToString()) == last:
            needs.append(needs[-1])
            continue
        last = template
        read = _read_small_need if len(template) <= _LARGEST_CACHED_BYTES else _read_need
        if (need := read(template)) is None:
            raise BadRequestError(f"bundle {index} must ask for more than 0 of each resource")
        needs.append(shared.setdefault(need, need))
        if len(shared) > len(templates):
            templates[need] = _for_raylet(template)
    return needs, templates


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

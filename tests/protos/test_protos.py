"""Our schemas against those of the installed Ray."""

import importlib
import mmap
import pkgutil
from pathlib import Path

import pytest
import ray
from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

import gcs.protos
from gcs.protos.groups_pb2 import Bundle, PlacementGroupTableData
from gcs.protos.own_pb2 import GroupRow

# Not Ray's: our own rows, and gRPC's health check, which has its own test.
NOT_RAYS = {"own_pb2", "health_pb2"}
# `make test-schemas` compares the message with the releases that have it.
ONLY_IN_OLDER_RELEASES = {"CancelResourceReserveRequest"}
ZERO_OF_OUR_OWN = "NOT_A_GCS_CHANNEL"  # Ray's name for it varies, and no GCS client sends it.


def modules_of(package):
    names = [each.name for each in pkgutil.iter_modules(package.__path__)]
    return {
        name: importlib.import_module(f"{package.__name__}.{name}")
        for name in names
        if name.endswith("_pb2")
    }


def embedded_schema(file_name):
    """A schema that the wheel has only inside the raylet's binary. It ends with its syntax."""
    opening = b"\n" + bytes([len(file_name)]) + file_name.encode()
    raylet = Path(ray.__file__).parent / "core/src/ray/raylet/raylet"
    with raylet.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as binary:
        start = binary.find(opening + b"\x12")
        assert start >= 0, f"{file_name} is not in the raylet"
        end = binary.find(b"b\x06proto3", start) + 8
        try:
            schema = descriptor_pb2.FileDescriptorProto.FromString(binary[start:end])
        except DecodeError:
            pytest.fail(f"{file_name} cannot be read from the raylet")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return pool.FindFileByName(file_name)


def types_in(scope):
    """Every message and enum, nested ones too."""
    yield from scope.enum_types_by_name.values()
    nested = getattr(scope, "message_types_by_name", None) or getattr(
        scope, "nested_types_by_name", {}
    )
    for message in nested.values():
        yield message
        yield from types_in(message)


def bare_name(kind):
    return kind.full_name.removeprefix(kind.file.package + ".")


def is_autoscalers(kind):
    return kind.file.package.endswith(".autoscaler")


@pytest.fixture(scope="module")
def rays_types():
    import ray.core.generated
    from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2

    files = [module.DESCRIPTOR for module in modules_of(ray.core.generated).values()]
    files.append(embedded_schema("src/ray/protobuf/ray_syncer.proto"))
    files.append(metrics_service_pb2.DESCRIPTOR)  # What Ray's metrics agent serves.
    for file in files:
        files += [each for each in file.dependencies if each not in files]
    found = {}
    for file in files:
        for kind in types_in(file):
            found.setdefault((is_autoscalers(kind), bare_name(kind)), []).append(kind)
    return found


OUR_TYPES = [
    kind
    for name, module in modules_of(gcs.protos).items()
    if name not in NOT_RAYS
    for kind in types_in(module.DESCRIPTOR)
    if kind.name not in ONLY_IN_OLDER_RELEASES
]


def differences(ours, theirs):
    if not hasattr(ours, "fields"):
        numbers = {value.name: value.number for value in theirs.values} | {ZERO_OF_OUR_OWN: 0}
        return [each.name for each in ours.values if numbers.get(each.name) != each.number]
    return [
        field.name
        for field in ours.fields
        if not field_matches(field, theirs.fields_by_name.get(field.name))
    ]


def field_matches(ours, theirs):
    if theirs is None or (ours.number, ours.is_repeated) != (theirs.number, theirs.is_repeated):
        return False
    if ours.type == FieldDescriptor.TYPE_BYTES and theirs.type == FieldDescriptor.TYPE_MESSAGE:
        return True  # A part that we only pass on.
    if (ours.type, ours.has_presence) != (theirs.type, theirs.has_presence):
        return False
    our_type, their_type = (f.message_type or f.enum_type for f in (ours, theirs))
    return our_type is None or not differences(our_type, their_type)


@pytest.mark.parametrize("ours", OUR_TYPES, ids=lambda kind: kind.full_name)
def test_every_field_and_value_is_rays(ours, rays_types):
    namesakes = rays_types.get((is_autoscalers(ours), bare_name(ours)))
    assert namesakes, "Ray has no such type"
    assert min((differences(ours, theirs) for theirs in namesakes), key=len) == []


def test_the_comparison_notices_a_difference(rays_types):
    (get,), (put,) = (rays_types[False, f"InternalKV{verb}Request"] for verb in ("Get", "Put"))
    assert differences(get, put) == ["namespace"]


def test_health_matches_the_standard_schema():
    from grpc_health.v1 import health_pb2

    by_name = {bare_name(kind): kind for kind in types_in(health_pb2.DESCRIPTOR)}
    for ours in types_in(modules_of(gcs.protos)["health_pb2"].DESCRIPTOR):
        assert differences(ours, by_name[bare_name(ours)]) == []


def test_our_outline_of_a_groups_row_has_the_rows_own_numbers():
    for outline, whole in ((GroupRow, PlacementGroupTableData), (GroupRow.Bundle, Bundle)):
        ours, rays = (
            {field.name: field.number for field in each.DESCRIPTOR.fields}
            for each in (outline, whole)
        )
        ours.pop("preemption_state", None)
        assert ours.items() <= rays.items()

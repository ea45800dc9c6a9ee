"""Compares protobuf schemas: ours with a release's, and one release's with another's."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

import gcs.protos
from gcs.releases.profiles import Profile
from gcs.releases.schemas import renumber

_NOT_RAYS = {"own_pb2", "health_pb2"}
_PACKAGES = ("ray.rpc.autoscaler", "opentelemetry")  # Each has namesakes of other types of Ray's.
# Ours, then Ray's: parts that we only pass on, and numbers that Ray has since widened.
_ALSO_READS = {("bytes", "message"), ("repeated bytes", "repeated message"), ("int64", "int32")}


class Member(NamedTuple):
    """A field or an enum value."""

    number: int
    kind: str = ""

    def __str__(self) -> str:
        return f"{self.number} ({self.kind})" if self.kind else str(self.number)


Types = dict[str, dict[str, Member]]


def our_types(profile: Profile) -> Types:
    names = [each.name for each in pkgutil.iter_modules(gcs.protos.__path__)]
    modules = [importlib.import_module(f"gcs.protos.{n}") for n in names if n not in _NOT_RAYS]
    serialized = (renumber(profile, module.DESCRIPTOR.serialized_pb) for module in modules)
    return types_in(map(FileDescriptorProto.FromString, serialized))


def types_in(schemas: Iterable[FileDescriptorProto]) -> Types:
    found: Types = {}
    for schema in schemas:
        package = next((f"{p}." for p in _PACKAGES if p.split(".")[-1] in schema.package), "")
        for name, members in _nested(package, schema.message_type, schema.enum_type):
            found.setdefault(name, {}).update(members)  # We have `RayEvent` in two halves.
    return found


def methods_in(schemas: Iterable[FileDescriptorProto]) -> set[str]:
    return {
        f"{service.name}/{method.name}({method.input_type.rpartition('.')[2]})"
        for schema in schemas
        for service in schema.service
        for method in service.method
    }


def conflicts(ours: Types, theirs: Types) -> Iterator[str]:
    """Where one side would misread the other. What only one side has is passed over by both."""
    for type_name in sorted(ours.keys() & theirs.keys()):
        members = theirs[type_name]
        by_number = {member.number: name for name, member in members.items()}
        for name, our in ours[type_name].items():
            their_name = name if name in members else by_number.get(our.number)
            if their_name and not _reads_alike(our, their := members[their_name]):
                yield f"{type_name}: our {name} is {our}, but Ray's {their_name} is {their}"


def changes(old: Types, new: Types, wanted: Iterable[str]) -> Iterator[str]:
    for type_name in sorted(wanted):
        before, after = old.get(type_name), new.get(type_name)
        if before is None or after is None:
            if before != after:
                yield f"{'+' if before is None else '-'} {type_name}"
            continue
        for name in sorted(before.keys() | after.keys()):
            if name not in before:
                yield f"+ {type_name}.{name} = {after[name]}"
            elif name not in after:
                yield f"- {type_name}.{name} = {before[name]}"
            elif before[name] != after[name]:
                yield f"~ {type_name}.{name} = {after[name]}, not {before[name]}"


def _reads_alike(ours: Member, theirs: Member) -> bool:
    is_same_on_the_wire = ours.kind == theirs.kind or (ours.kind, theirs.kind) in _ALSO_READS
    return ours.number == theirs.number and is_same_on_the_wire


def _nested(
    scope: str, messages: Iterable[DescriptorProto], enums: Iterable[EnumDescriptorProto]
) -> Iterator[tuple[str, dict[str, Member]]]:
    for enum in enums:
        yield scope + enum.name, {value.name: Member(value.number) for value in enum.value}
    for message in messages:
        name = scope + message.name
        yield name, {field.name: Member(field.number, _kind(field)) for field in message.field}
        yield from _nested(f"{name}.", message.nested_type, message.enum_type)


def _kind(field: FieldDescriptorProto) -> str:
    kind = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return f"repeated {kind}" if field.label == FieldDescriptorProto.LABEL_REPEATED else kind

"""Gives our schemas a release's numbers as they load. Code keeps its names, and no message is
translated. So a process serves one release."""

from functools import partial

from gcs import protos
from gcs.releases.profiles import Profile


def use_schemas_of(profile: Profile) -> None:
    """Call before any module of `gcs.protos` is imported."""
    if profile.numbers:
        protos.edit_on_load(partial(renumber, profile))


def renumber(profile: Profile, serialized: bytes) -> bytes:
    numbers = dict(profile.numbers)
    if not any(name.partition(".")[0].encode() in serialized for name in numbers):
        return serialized
    from google.protobuf.descriptor_pb2 import FileDescriptorProto  # Newer releases do without.

    schema = FileDescriptorProto.FromString(serialized)
    for message in schema.message_type:
        for field in message.field:
            field.number = numbers.get(f"{message.name}.{field.name}", field.number)
    for enum in schema.enum_type:
        for value in enum.value:
            value.number = numbers.get(f"{enum.name}.{value.name}", value.number)
    return schema.SerializeToString()

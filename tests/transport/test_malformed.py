"""Bad requests get a status that Ray does not retry, and harm nobody else."""

import random
from collections.abc import MutableSequence

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from tests.wire.server import RAY_METHODS, path_of

# A deadline only means that the call is parked, as a poll is.
HARMLESS = {"OK", "INVALID_ARGUMENT", "ABORTED", "DEADLINE_EXCEEDED"}
INTEGERS = {
    Field.CPPTYPE_INT32: [0, 1, -1, 2**31 - 1, -(2**31)],
    Field.CPPTYPE_INT64: [0, 1, -1, 2**63 - 1, -(2**63)],
    Field.CPPTYPE_UINT32: [0, 1, 2**32 - 1],
    Field.CPPTYPE_UINT64: [0, 1, 2**64 - 1],
}
ID_SIZES = {"job": 4, "actor": 16, "group": 18, "task": 24, "node": 28, "worker": 28, "sub": 28}


def odd_value(field, draw):
    if field.cpp_type in INTEGERS:
        return draw.choice(INTEGERS[field.cpp_type])
    if field.full_name == "ray.rpc.TaskSpec.type":
        return "ACTOR_CREATION_TASK"
    if field.enum_type:
        return draw.choice([99, *(value.number for value in field.enum_type.values[:5])])
    if field.type == Field.TYPE_BYTES:
        # Mostly a valid id, from so few that requests meet each other's records.
        size = next((size for word, size in ID_SIZES.items() if word in field.name), 28)
        size = size if draw.random() < 0.97 else draw.randrange(40)
        return draw.choice([b"\x01", b"\x02", b"\x03", b"\xff"]) * size
    if field.type == Field.TYPE_STRING:
        # The server calls the addresses that it is given, so they must stay on loopback.
        is_host = "address" in field.name
        return "127.0.0.1" if is_host else draw.choice(["", "CPU", "in(", "gcs://a", "é\0" * 9])
    if field.type == Field.TYPE_BOOL:
        return draw.random() < 0.5
    return draw.choice([*[1.0] * 20, 0.0, -1.0, 1e-9, 1e300, float("nan"), float("inf")])


def fill(message, draw, depth=0):
    for field in message.DESCRIPTOR.fields:
        is_host = field.type == Field.TYPE_STRING and "address" in field.name
        if field.name.endswith("port") or (not is_host and (draw.random() < 0.15 or depth > 3)):
            continue  # Nothing can listen on port 0.
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, item = field.message_type.fields
            if not item.message_type:
                value[odd_value(key, draw)] = odd_value(item, draw)
        elif isinstance(value, MutableSequence):
            for _ in range(draw.randrange(3)):
                if field.message_type:
                    fill(value.add(), draw, depth + 1)
                else:
                    value.append(odd_value(field, draw))
        elif field.message_type:
            fill(value, draw, depth + 1)
        else:
            setattr(message, field.name, odd_value(field, draw))
    return message


def codes_of(client, requests):
    calls = [
        (path, client.channel.unary_unary(path).future(request, 1, client.metadata))
        for path, request in requests
    ]
    return {(path, call.code().name) for path, call in calls}


def test_bytes_that_are_no_message_are_refused_and_the_connection_goes_on(client):
    with pytest.raises(grpc.RpcError) as refusal:
        client.raw(path_of("RegisterActor"), b"\x0a\xff\xff")
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "RegisterActor" in refusal.value.details()

    garbage = [b"", b"\xff", b"\x0a\x05ab", b"\x0b" * 70_000]
    outcomes = codes_of(client, [(path, request) for path in RAY_METHODS for request in garbage])

    assert [outcome for outcome in outcomes if outcome[1] not in HARMLESS] == []
    assert client.call("InternalKVPut", key=b"k").added


@pytest.mark.parametrize("seed", range(2))
def test_senseless_values_break_neither_this_server_nor_its_next_start(new_server, seed):
    draw = random.Random(seed)
    server = new_server(settings={"SWEEP_INTERVAL": "100ms"}).start()
    client = server.connect()
    client.call("InternalKVPut", namespace=b"bystander", key=b"k", value=b"kept")
    requests = [
        (path, fill(method.input_type._concrete_class(), draw).SerializeToString())
        for path, method in RAY_METHODS.items()
        for _ in range(25)
    ]
    draw.shuffle(requests)

    outcomes = set()
    for start in range(0, len(requests), 400):
        outcomes |= codes_of(client, requests[start : start + 400])
    server.kill()
    client = server.start().connect()

    assert [outcome for outcome in outcomes if outcome[1] not in HARMLESS] == []
    assert (path_of("RegisterActor"), "OK") in outcomes, "The requests do not reach the tables"
    assert client.call("InternalKVGet", namespace=b"bystander", key=b"k").value == b"kept"
    for listing in ("NodeInfo", "JobInfo", "WorkerInfo", "ActorInfo", "PlacementGroup"):
        assert client.call(f"GetAll{listing}").status.code == 0

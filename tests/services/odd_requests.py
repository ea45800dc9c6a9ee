"""Requests that parse, with values that no sensible client would send. Ids come from small pools,
so that the requests meet each other's records."""

from random import Random

from google.protobuf.descriptor import FieldDescriptor as Field

_ID_SIZES = {"job": 4, "actor": 16, "group": 18, "task": 24, "lease": 32}
_TEXTS = ["", "a", "b", "CPU", "GPU", "memory", "gcs.priority", "gcs.rebalance", "true", "1e999"]
_TEXTS += ["in(a,b)", "!in(", "!", "gcs://a.zip", "%s{0}[/]\n\x1b[2J\0", "\N{FIRE}" * 300]
_TEXTS += ["job_submission_id", "ray.io/node-id", "CPU_group_" + "0" * 36, "bundle", "node:x"]
_AMOUNTS = [1, 1, 1, 2, 0.5, 1 / 3, 0, -1, 1e-9, 1e14, 1e300, float("inf"), float("nan")]
_INTEGERS = {
    Field.CPPTYPE_INT32: [0, 1, 2, -1, 2**31 - 1, -(2**31)],
    Field.CPPTYPE_INT64: [0, 1, 2, -1, 2**63 - 1, -(2**63)],
    Field.CPPTYPE_UINT32: [0, 1, 2, 2**32 - 1],
    Field.CPPTYPE_UINT64: [0, 1, 2, 2**64 - 1],
}
_DEEPEST = 5


class OddRequests:
    """Every address is that of `peer_port` on loopback, since the server calls them."""

    def __init__(self, seed, peer_port):
        self._random = random = Random(seed)
        self._peer_port = peer_port
        jobs = [number.to_bytes(4, "little") for number in (1, 2, 3)]
        self.ids = {
            size: [random.randbytes(size - 4) + random.choice(jobs) for _ in range(count)]
            for size, count in ((16, 40), (18, 40), (24, 10), (28, 20), (32, 3))
        } | {4: jobs}

    def make(self, message_class):
        # A request with many odd values is refused for the first, and the others are never tried.
        self._oddness = self._random.choice([0, 0.01, 0.05, 0.3])
        self._fill(request := message_class(), 0)
        return request

    def _is_odd(self):
        return self._random.random() < self._oddness

    def _fill(self, message, depth):
        for field in message.DESCRIPTOR.fields:
            is_address = field.name.endswith(("address", "port")) and not field.message_type
            is_vital = field.name.endswith(("_id", "_spec", "address", "type", "_info", "data"))
            is_vital |= field.name in ("bundles", "unit_resources", "resources_total")
            is_left_out = self._is_odd() if is_vital else self._random.random() < 0.5
            if is_address or not (is_left_out or (field.message_type and depth == _DEEPEST)):
                self._set(message, field, depth)

    def _set(self, message, field, depth):
        target, count = getattr(message, field.name), self._random.choice([1, 1, 2, 3])
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            for _ in range(count):
                name = (
                    "CPU" if "resources" in field.name and not self._is_odd() else self._value(key)
                )
                if value.message_type:
                    self._fill(target[name], depth + 1)
                else:
                    target[name] = self._value(value)
        elif hasattr(target, "add"):
            for _ in range(count):
                self._fill(target.add(), depth + 1)
        elif field.message_type:
            target.SetInParent()
            self._fill(target, depth + 1)
        elif hasattr(target, "append"):
            target.extend(self._value(field) for _ in range(count))
        else:
            setattr(message, field.name, self._value(field))

    def _value(self, field):
        choice, name = self._random.choice, field.name
        if field.type == Field.TYPE_BYTES:
            size = next((size for word, size in _ID_SIZES.items() if word in name), 28)
            if self._is_odd():
                return choice([b"", b"\xff" * size, bytes(size), b"short", choice(_TEXTS).encode()])
            return choice(self.ids[size])
        if field.type == Field.TYPE_STRING:
            return "127.0.0.1" if name.endswith("address") else choice(_TEXTS)
        if field.enum_type:
            if self._is_odd():
                return choice([-1, 99])
            is_task_type = field.enum_type.name == "TaskType"
            return 1 if is_task_type else choice(field.enum_type.values).number
        if field.cpp_type in _INTEGERS:
            return self._peer_port if name.endswith("port") else choice(_INTEGERS[field.cpp_type])
        if field.type == Field.TYPE_BOOL:
            return self._is_odd() if name == "is_head_node" else choice([True, False])
        return choice(_AMOUNTS if self._is_odd() else _AMOUNTS[:6])

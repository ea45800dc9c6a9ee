"""The C fields of grpcio's objects that Python cannot reach, for `core.py` alone.

grpcio only binds outgoing calls to queues and threads of its own, and `grpc.aio` keeps the
interpreter lock while it runs them. Setting these fields puts them on the server's queue instead.
"""

import ctypes
import gc
from typing import Any

from gcs.errors import StartupError

_WORD = ctypes.sizeof(ctypes.c_void_p)
_HEAD = object.__basicsize__
_word_at = ctypes.c_void_p.from_address
# Each class's size and the field that we use, in words after the object's header. A class with C
# methods starts with their table.
_CALL_SIZE, _CALL_POINTER = 2, 0
_QUEUE_SIZE, _QUEUE_POINTER = 3, 1
_AIO_CALL_SIZE, _AIO_CALL_POINTER = 1, 0
_AIO_QUEUE_SIZE, _AIO_QUEUE_POINTER = 2, 1
_AIO_STATE_SIZE, _AIO_STATE_USERS, _AIO_STATE_QUEUE = 4, 1, 3


def bind_outgoing_calls(cygrpc: Any, queue: object) -> None:
    """For the whole process, which must not use `grpc.aio` before or after."""
    sizes = {
        cygrpc.Call: _CALL_SIZE,
        cygrpc.CompletionQueue: _QUEUE_SIZE,
        cygrpc.GrpcCallWrapper: _AIO_CALL_SIZE,
        cygrpc.BaseCompletionQueue: _AIO_QUEUE_SIZE,
        cygrpc._AioState: _AIO_STATE_SIZE,
    }
    (state,) = (each for each in gc.get_objects() if type(each) is cygrpc._AioState)
    is_as_known = all(kind.__basicsize__ == _HEAD + size * _WORD for kind, size in sizes.items())
    if not is_as_known or _field(state, _AIO_STATE_QUEUE).value != id(None):
        raise StartupError("This build of grpcio is not one that lean-gcs knows. Reinstall both.")
    stand_in = cygrpc.BaseCompletionQueue()
    _field(stand_in, _AIO_QUEUE_POINTER).value = _field(queue, _QUEUE_POINTER).value
    for kept in (stand_in, queue):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(kept))
    _field(state, _AIO_STATE_QUEUE).value = id(stand_in)
    # With a user that never leaves, it neither starts a queue of its own nor stops ours.
    ctypes.c_int.from_address(id(state) + _HEAD + _AIO_STATE_USERS * _WORD).value = 1


def move_call(aio_call: object, call: object) -> None:
    # The wrapper's subclass has C methods, but their table follows the inherited field.
    source = _field(aio_call, _AIO_CALL_POINTER)
    _field(call, _CALL_POINTER).value, source.value = source.value, None


def _field(owner: object, index: int) -> ctypes.c_void_p:
    return _word_at(id(owner) + _HEAD + index * _WORD)

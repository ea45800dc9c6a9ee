"""Paces the connections that gRPC accepts.

Core has a hook for adjusting each new socket, which it calls on the one thread that accepts,
before it spends anything on the connection. While the hook waits, so do all later connections.
"""

import ctypes
import threading

from gcs.rpc.core import Options

_CONNECTION_USAGE = 2


class _Socket(ctypes.Structure):
    _fields_ = (("descriptor", ctypes.c_int), ("usage", ctypes.c_int))


_Hook = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.POINTER(_Socket), ctypes.c_void_p)
_Compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)
# Any C function that returns 1 will do. It spares each connection a turn at the interpreter.
_ADMIT_ALL = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, _Hook)


class _Methods(ctypes.Structure):
    """Core's `grpc_socket_mutator_vtable`."""

    _fields_ = (
        ("old_hook", ctypes.c_void_p),
        ("compare", _Compare),
        ("destroy", ctypes.c_void_p),
        ("hook", _Hook),
    )


class _Mutator(ctypes.Structure):
    """Core's `grpc_socket_mutator`. Our reference is never dropped, so it is never destroyed."""

    _fields_ = (("methods", ctypes.POINTER(_Methods)), ("references", ctypes.c_ssize_t))


class Door:
    """It must outlive the server that has its `option`."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._allowance: int | None = None
        self._paced = _Hook(self._admit)
        self._methods = _Methods(compare=_Compare(lambda a, b: (a > b) - (a < b)), hook=_ADMIT_ALL)
        self._mutator = _Mutator(ctypes.pointer(self._methods), 1)
        self._admitted = 0
        self._is_delaying = False

    def option(self) -> Options:
        return {"grpc.socket_mutator": self}

    def __int__(self) -> int:
        return ctypes.addressof(self._mutator)

    def allow(self, count: int | None) -> None:
        """So many more connections from now on, or any number."""
        if count == self._allowance:
            return
        with self._changed:
            self._allowance = count
            self._methods.hook = _ADMIT_ALL if count is None else self._paced
            self._changed.notify_all()

    def take_counts(self) -> tuple[int, bool]:
        """How many came in on an allowance since the last time, and whether one is waiting."""
        with self._changed:
            admitted, self._admitted = self._admitted, 0
            return admitted, self._is_delaying

    def _admit(self, socket: "ctypes._Pointer[_Socket]", mutator: int) -> bool:
        if socket.contents.usage == _CONNECTION_USAGE:
            with self._changed:
                self._is_delaying = True
                self._changed.wait_for(lambda: self._allowance != 0)
                if self._allowance:
                    self._allowance -= 1
                self._admitted += 1
                self._is_delaying = False
        return True  # On False, core would close the listener.

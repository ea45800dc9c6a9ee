"""System calls on the sockets that gRPC core owns.

They go by descriptor number and never raise, since core may close a socket at any moment.
"""

import ctypes
import os
import socket
import struct

_ADDRESS_BYTES = 28
_FIONREAD = 0x541B
_TCP_INFO = struct.Struct("=128xQ")
_MOST_BYTES = 2**31 - 1
# It keeps the interpreter lock, which is quicker for thousands of calls that never block.
_libc = ctypes.PyDLL(None)


def descriptors() -> set[int]:
    try:
        return set(map(int, os.listdir("/proc/self/fd")))
    except OSError:  # None is left to list them with.
        return set()


def is_connection_to(port: int, descriptor: int) -> bool:
    address = ctypes.create_string_buffer(_ADDRESS_BYTES)
    size = ctypes.byref(ctypes.c_uint(_ADDRESS_BYTES))
    return (
        not _libc.getsockname(descriptor, address, size)
        and address.raw[2:4] == port.to_bytes(2)
        and not _libc.getpeername(descriptor, address, size)  # The listener has none.
    )


def unread_bytes(descriptor: int) -> int:
    count = ctypes.c_int()
    _libc.ioctl(descriptor, _FIONREAD, ctypes.byref(count))
    return count.value


def bytes_received(descriptor: int) -> int:
    info = ctypes.create_string_buffer(_TCP_INFO.size)
    size = ctypes.byref(ctypes.c_uint(_TCP_INFO.size))
    _libc.getsockopt(descriptor, socket.IPPROTO_TCP, socket.TCP_INFO, info, size)
    return int(_TCP_INFO.unpack(info)[0])


def wake_for_data(descriptor: int, *, wakes: bool) -> None:
    """The kernel still wakes a reader for a close, and once some megabytes are waiting."""
    mark = ctypes.c_int(1 if wakes else _MOST_BYTES)
    _libc.setsockopt(
        descriptor, socket.SOL_SOCKET, socket.SO_RCVLOWAT, ctypes.byref(mark), ctypes.sizeof(mark)
    )


def reset(descriptor: int) -> bool:
    """Connecting to no address does it. Unlike a shutdown, that discards what is unread."""
    return not _libc.connect(descriptor, bytes(_ADDRESS_BYTES), _ADDRESS_BYTES)

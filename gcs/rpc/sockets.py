"""System calls on the sockets that gRPC core owns.

They go by descriptor number and never raise, since core may close a socket at any moment.
"""

import ctypes
import select
import socket
from collections.abc import Callable

_ADDRESS_BYTES = 28
_FIONREAD = 0x541B
_MESSAGE_BUFFERS_OFFSET = 16  # In `msghdr`: their address, and then their count.
_Pair = ctypes.c_size_t * 2
_ONE = ctypes.c_int(1)
# It keeps the interpreter lock, which is quicker for calls that never block.
_libc = ctypes.PyDLL(None, use_errno=True)
recvmsg = _libc.recvmsg
recvmsg.argtypes = (ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
recvmsg.restype = ctypes.c_ssize_t


def receive_at_most(descriptor: int, message: int, size: int) -> int:
    """`recvmsg`, with the buffers of `message` cut short for the moment."""
    buffers = _Pair.from_address(message + _MESSAGE_BUFFERS_OFFSET)
    first, count = buffers[0], buffers[1]
    for index in range(count):
        buffer = _Pair.from_address(first + index * ctypes.sizeof(_Pair))
        if (length := buffer[1]) >= size:
            buffers[1], buffer[1] = index + 1, size
            received: int = recvmsg(descriptor, message, 0)
            buffers[1], buffer[1] = count, length
            return received
        size -= length
    return int(recvmsg(descriptor, message, 0))


def local_port(descriptor: int) -> int:
    return _port(_libc.getsockname, descriptor)


def peer_port(descriptor: int) -> int:
    return _port(_libc.getpeername, descriptor)


def _port(get_address: Callable[..., int], descriptor: int) -> int:
    """0 if the socket is gone."""
    address = ctypes.create_string_buffer(_ADDRESS_BYTES)
    get_address(descriptor, address, ctypes.byref(ctypes.c_uint(_ADDRESS_BYTES)))
    return int.from_bytes(address.raw[2:4])


def unread_bytes(descriptor: int) -> int:
    count = ctypes.c_int()
    _libc.ioctl(descriptor, _FIONREAD, ctypes.byref(count))
    return count.value


def wake_reader(descriptor: int) -> None:
    """Setting the low-water mark, even unchanged, makes the kernel announce unread data anew."""
    _libc.setsockopt(
        descriptor, socket.SOL_SOCKET, socket.SO_RCVLOWAT, ctypes.byref(_ONE), ctypes.sizeof(_ONE)
    )


def can_wake_readers() -> bool:
    """Linux can from 4.18 on, but a sandbox that imitates it may not."""
    try:
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.create_connection(listener.getsockname(), 1) as sender,
            listener.accept()[0] as reader,
            select.epoll() as watcher,
        ):
            watcher.register(reader, select.EPOLLIN | select.EPOLLET)
            sender.send(b"?")
            watcher.poll(1)
            wake_reader(reader.fileno())
            return bool(watcher.poll(0))
    except OSError:
        return False

"""Connections that stop where no gRPC client would."""

import socket
import struct

import hpack

_DATA, _HEADERS, _SETTINGS = 0, 1, 4
_ACK, _END_HEADERS = 1, 4
_INITIAL_WINDOW_SIZE = 4


def _frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def silent_connection(server):
    return socket.create_connection(("127.0.0.1", server.port))


def greeting():
    return (
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(_SETTINGS, 0, 0) + _frame(_SETTINGS, _ACK, 0)
    )


def stream_window(server):
    """How many bytes of a request the server lets a client send before it has read any."""
    with silent_connection(server) as connection, connection.makefile("rb") as frames:
        connection.sendall(greeting())
        head = frames.read(9)
        assert head[3] == _SETTINGS
        settings = dict(struct.iter_unpack(">HI", frames.read(int.from_bytes(head[:3]))))
        return settings[_INITIAL_WINDOW_SIZE]


def unfinished_calls(server, path, count=1, sent_bytes=0):
    """Each announces a request of 1 MiB, and has `sent_bytes` of it."""
    encoder = hpack.Encoder()
    headers = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "gcs"}
    headers |= {"content-type": "application/grpc", "te": "trailers"}
    headers |= {"authorization": f"Bearer {server.token}"}
    start = b"\0" + (1 << 20).to_bytes(4) + bytes(sent_bytes)
    return b"".join(
        _frame(_HEADERS, _END_HEADERS, stream, encoder.encode(headers))
        + (_frame(_DATA, 0, stream, start) if sent_bytes else b"")
        for stream in range(1, 2 * count, 2)
    )

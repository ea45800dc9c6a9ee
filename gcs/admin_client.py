"""Calls the admin service of a running server, with the token and TLS that Ray's clients use."""

import json
import os
from typing import Any

import grpc

from gcs.base.errors import StartupError
from gcs.protos.own_pb2 import Document
from gcs.settings.ray_config import load_ray_config
from gcs.transport.security import bearer_metadata, load_tls, load_token, read_tls_files

_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # A new client does not inherit another's back-off.
]


class AdminClient:
    """Raises `StartupError` for a bad token or TLS setting, and `grpc.RpcError` for a call."""

    def __init__(self, address: str) -> None:
        config = load_ray_config("", os.environ)
        self.missing_token = ""
        """Why no token is sent. A cluster with authentication off needs none."""
        try:
            self._metadata = bearer_metadata(load_token(config, os.environ))
        except StartupError as error:
            self._metadata, self.missing_token = (), str(error)
        credentials = load_tls(read_tls_files(config)).client
        self._channel = (
            grpc.secure_channel(address, credentials, _OPTIONS)
            if credentials
            else grpc.insecure_channel(address, _OPTIONS)
        )

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        reply = self.call_for_bytes(method, arguments, timeout)
        document: dict[str, Any] = json.loads(Document.FromString(reply).json)
        return document

    def call_for_bytes(self, method: str, arguments: dict[str, Any], timeout: float) -> bytes:
        request = Document(json=json.dumps(arguments)).SerializeToString()
        reply: bytes = self._channel.unary_unary(f"/lean_gcs.Admin/{method}")(
            request, metadata=self._metadata, timeout=timeout
        )
        return reply


def call_admin(
    address: str, method: str, arguments: dict[str, Any] | None = None, timeout: float = 30
) -> dict[str, Any]:
    client = AdminClient(address)
    try:
        return client.call(method, arguments or {}, timeout)
    finally:
        client.close()


def fetch_status(address: str) -> dict[str, Any]:
    return call_admin(address, "GetStatus")

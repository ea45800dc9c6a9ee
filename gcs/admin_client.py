"""Calls the admin service of a running server, with the token and TLS that Ray's clients use."""

import json
import os
from typing import Any

import grpc

from gcs.protos.own_pb2 import Document
from gcs.rpc.security import bearer_metadata, load_tls, load_token
from gcs.settings.ray_config import load_ray_config

_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]


def call_admin(
    address: str, method: str, arguments: dict[str, Any] | None = None, timeout: float = 30
) -> dict[str, Any]:
    config = load_ray_config("", os.environ)
    metadata = bearer_metadata(load_token(config.AUTH_MODE, os.environ))
    credentials = load_tls(config).client
    with (
        grpc.secure_channel(address, credentials, _OPTIONS)
        if credentials
        else grpc.insecure_channel(address, _OPTIONS)
    ) as channel:
        request = Document(json=json.dumps(arguments or {})).SerializeToString()
        reply = channel.unary_unary(f"/lean_gcs.Admin/{method}")(
            request, metadata=metadata, timeout=timeout
        )
    document: dict[str, Any] = json.loads(Document.FromString(reply).json)
    return document


def fetch_status(address: str) -> dict[str, Any]:
    return call_admin(address, "GetStatus")

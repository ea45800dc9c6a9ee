"""Who may call us, and how we prove ourselves to others."""

import os
import time
from _operator import _compare_digest  # `hmac` has the same, but loads OpenSSL's digests.
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple, Protocol

import grpc

from gcs.base import ids
from gcs.base.errors import CallError, StartupError
from gcs.settings.ray_config import RayConfig
from gcs.transport.listener import Metadata

NIL_CLUSTER_ID = ids.nil(ids.CLUSTER).hex()
SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_PROJECTED_TOKEN = "/var/run/secrets/ray.io/serviceaccount/token"
_BAD_TOKEN = "InvalidAuthToken: Authentication token is missing or incorrect"
_REREAD_SECONDS = 5


def load_token(ray: RayConfig, environment: Mapping[str, str]) -> str | None:
    """The cluster's token, from where Ray looks for it; None if authentication is off."""
    if (mode := ray.AUTH_MODE).lower() == "disabled":
        return None
    if mode.lower() not in ("token", "k8s", ""):
        raise StartupError(f"Bad value {mode!r} for RAY_AUTH_MODE: expected token or disabled.")
    token = environment.get("RAY_AUTH_TOKEN", "").strip()
    home = environment.get("HOME") or os.path.expanduser("~")
    mounted = f"{SERVICE_ACCOUNT}/token" if ray.has_k8s_auth_mode else _PROJECTED_TOKEN
    path = environment.get("RAY_AUTH_TOKEN_PATH") or (
        mounted
        if ray.reviews_tokens and os.path.exists(mounted)
        else os.path.join(home, ".ray", "auth_token")
    )
    problem = "it is empty"
    if not token:
        try:
            with open(path, errors="replace") as file:
                token = file.readline().strip()
        except OSError as error:
            problem = str(error.strerror)
    if not token:
        raise StartupError(
            f"Token authentication is on, but there is no token in {path} ({problem}). Run "
            "`ray get-auth-token --generate`, or set RAY_AUTH_TOKEN or RAY_AUTH_TOKEN_PATH."
        )
    if not (token.isascii() and token.isprintable()):
        raise StartupError("The authentication token must be printable ASCII.")
    return token


def bearer_metadata(token: str | None) -> Metadata:
    return (("authorization", f"Bearer {token}"),) if token else ()


class OwnToken:
    """What we prove ourselves with. Kubernetes replaces its file well before it expires."""

    def __init__(
        self, token: str | None, read_again: Callable[[], str | None] | None = None
    ) -> None:
        self._metadata = bearer_metadata(token)
        self._read_again = read_again
        self._next_reading = 0.0

    def metadata(self) -> Metadata:
        if self._read_again and (now := time.monotonic()) >= self._next_reading:
            self._next_reading = now + _REREAD_SECONDS
            with suppress(StartupError):  # The last one may still be good.
                self._metadata = bearer_metadata(self._read_again())
        return self._metadata


class Reviews(Protocol):
    """Who vouches for tokens other than our own."""

    def allows(self, token: str) -> bool: ...
    def ask(self, token: str, peer: bytes, done: Callable[[CallError | None], object]) -> bool: ...


class Authenticator:
    def __init__(
        self,
        token: OwnToken,
        cluster_id: bytes | None,
        reviews: Reviews | None = None,
        *,
        refuses_unasked_token: bool = True,
    ) -> None:
        """With no `cluster_id`, any is accepted. With `reviews`, other tokens than ours may be."""
        self._refuses_unasked_token = refuses_unasked_token
        self._token = token
        self._reviews = reviews
        self._cluster_id = cluster_id.hex() if cluster_id else None

    def start_review(
        self,
        refusal: str,
        metadata: Metadata,
        peer: bytes,
        done: Callable[[CallError | None], object],
    ) -> bool:
        """False if the refusal is final. Otherwise check again when `done` is told of no error."""
        token = _bearer_token(next((v for key, v in metadata if key == "authorization"), None))
        if not (self._reviews and token and refusal == _BAD_TOKEN):
            return False
        return self._reviews.ask(token, peer, done)

    def check(self, metadata: Metadata, *, asks_cluster_id: bool = False) -> str | None:
        """Why a call is refused, or None if it is not."""
        authorization = cluster_id = None
        for key, value in metadata:
            if key == "authorization":
                authorization = authorization or value
            elif key == "ray_cluster_id":
                cluster_id = value
        if not (own := self._token.metadata()):
            if authorization is not None and self._refuses_unasked_token:
                return (
                    "This client sent a token, but authentication is disabled on the cluster. "
                    "Set RAY_AUTH_MODE=disabled for the client too."
                )
        elif not _is_same(str(authorization), str(own[0][1])) and not (
            self._reviews and self._reviews.allows(_bearer_token(authorization))
        ):
            return _BAD_TOKEN
        if cluster_id is None or self._cluster_id is None:
            return None
        if cluster_id != (NIL_CLUSTER_ID if asks_cluster_id else self._cluster_id):
            return "WrongClusterID: this client belongs to another Ray cluster"
        return None


def _is_same(given: str, expected: str) -> bool:
    return given.isascii() and _compare_digest(given, expected)


def _bearer_token(authorization: object) -> str:
    is_bearer = isinstance(authorization, str) and authorization.startswith("Bearer ")
    return str(authorization).removeprefix("Bearer ") if is_bearer else ""


class Tls(NamedTuple):
    server: grpc.ServerCredentials | None = None
    client: grpc.ChannelCredentials | None = None


def read_tls_files(config: RayConfig) -> list[str]:
    """The key, its chain and the roots; nothing if TLS is off."""
    names = ("TLS_SERVER_KEY", "TLS_SERVER_CERT", "TLS_CA_CERT") if config.USE_TLS else ()
    return [_read_pem(f"RAY_{name}", getattr(config, name)).decode("latin-1") for name in names]


def load_tls(files: list[str]) -> Tls:
    """Ray's TLS is mutual, with one key pair for both directions."""
    if not files:
        return Tls()
    key, chain, roots = (each.encode("latin-1") for each in files)
    return Tls(
        grpc.ssl_server_credentials([(key, chain)], roots, require_client_auth=True),
        grpc.ssl_channel_credentials(roots, key, chain),
    )


def _read_pem(variable: str, path: str) -> bytes:
    if not path:
        raise StartupError(f"RAY_USE_TLS is on, but {variable} is not set.")
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError as error:
        raise StartupError(f"Cannot read {variable}={path}: {error.strerror}.") from None
    if b"-----BEGIN" not in content:
        raise StartupError(f"{variable}={path} is not a PEM file.")
    return content

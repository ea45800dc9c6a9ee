"""Asks the Kubernetes API server whose a token is, and whether they may use this cluster."""

import http.client
import json
import ssl
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from gcs.base.errors import StartupError
from gcs.settings.ray_config import RayConfig
from gcs.transport.security import SERVICE_ACCOUNT

_TIMEOUT_SECONDS = 5
_LARGEST_REPLY = 1 << 20
_VARIABLES = (
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "RAY_CLUSTER_NAME",
    "RAY_CLUSTER_NAMESPACE",
)


class NoVerdictError(Exception):
    """Its text holds no token."""


class ApiServer:
    def __init__(self, ray: RayConfig, environment: Mapping[str, str]) -> None:
        if missing := [name for name in _VARIABLES if not environment.get(name)]:
            raise StartupError(
                f"Tokens are to be checked with Kubernetes, but {missing[0]} is not set. "
                "In a pod that KubeRay makes, it is."
            )
        self._host, port, name, namespace = (environment[each].strip() for each in _VARIABLES)
        self._permission = {
            "group": "ray.io",
            "resource": "rayclusters",
            "verb": "ray-user" if ray.has_k8s_auth_mode else "ray:write",
            "name": name,
            "namespace": namespace,
        }
        try:
            self._port = int(port)
            self._credentials()
        except (OSError, ValueError) as error:
            raise StartupError(
                f"Tokens are to be checked with Kubernetes, which takes a port number, and the "
                f"files token and ca.crt in {SERVICE_ACCOUNT}: {error}."
            ) from None

    def allows(self, token: str) -> bool:
        """It blocks, so it is for a thread."""
        try:
            context, headers = self._credentials()
            with closing(
                http.client.HTTPSConnection(
                    self._host, self._port, timeout=_TIMEOUT_SECONDS, context=context
                )
            ) as link:
                found = _review(link, headers, "authentication", "TokenReview", {"token": token})
                if found.get("authenticated") is not True:
                    return False
                user = found["user"]
                spec = {key: user[key] for key in ("uid", "groups", "extra") if key in user}
                spec |= {"user": user["username"], "resourceAttributes": self._permission}
                access = _review(link, headers, "authorization", "SubjectAccessReview", spec)
                return access["allowed"] is True
        except OSError as error:
            raise NoVerdictError(error.strerror or "it did not answer in time") from None
        except (http.client.HTTPException, ValueError, LookupError, TypeError, AttributeError):
            raise NoVerdictError("its answer makes no sense") from None

    @staticmethod
    def _credentials() -> tuple[ssl.SSLContext, dict[str, str]]:
        """Read each time, since both files rotate."""
        with open(f"{SERVICE_ACCOUNT}/token") as file:
            bearer = f"Bearer {file.readline().strip()}"
        context = ssl.create_default_context(cafile=f"{SERVICE_ACCOUNT}/ca.crt")
        return context, {"Authorization": bearer, "Content-Type": "application/json"}


def _review(
    link: http.client.HTTPSConnection, headers: dict[str, str], group: str, kind: str, spec: object
) -> Any:
    version = f"{group}.k8s.io/v1"
    body = json.dumps({"apiVersion": version, "kind": kind, "spec": spec})
    link.request("POST", f"/apis/{version}/{kind.lower()}s", body, headers)
    reply = link.getresponse()
    if reply.status not in (200, 201):
        raise NoVerdictError(f"it answered a {kind} with the status {reply.status}")
    return json.loads(reply.read(_LARGEST_REPLY))["status"]

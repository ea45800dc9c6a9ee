"""Opens the address that METRICS_HOST and METRICS_PORT name."""

import socket

from gcs.base import ids
from gcs.base.errors import StartupError


def open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host or "127.0.0.1", port), family=family)
    except (OSError, TypeError, ValueError) as error:
        raise StartupError(
            f"Cannot serve metrics on {ids.endpoint(host, port)}: "
            f"{str(error).partition(' (while')[0]}. Change METRICS_HOST or METRICS_PORT."
        ) from None

"""The flags that Ray passes to its `gcs_server`."""

from dataclasses import dataclass, fields
from typing import Any

from gcs.base.errors import StartupError
from gcs.base.quantities import parse_switch


@dataclass(frozen=True, slots=True, repr=False)  # No repr: it would show the Redis password.
class RayFlags:
    log_dir: str = ""
    config_list: str = ""
    gcs_server_port: int = 0
    metrics_agent_port: int = 0
    node_ip_address: str = "127.0.0.1"
    session_name: str = ""
    ray_commit: str = ""
    session_dir: str = ""
    node_id: str = ""
    stdout_filepath: str = ""
    stderr_filepath: str = ""
    redis_address: str = ""
    redis_port: int = 6379
    redis_enable_ssl: bool = False
    redis_username: str = ""
    redis_password: str = ""


def parse_ray_flags(arguments: list[str]) -> RayFlags:
    """Takes `--name=value` and `--name value`, with `-` or `_` in names. The last one wins."""
    defaults = {item.name: item.default for item in fields(RayFlags)}
    values: dict[str, Any] = {}
    remaining = iter(arguments)
    for argument in remaining:
        flag, has_value, text = argument.partition("=")
        name = flag.lstrip("-").replace("-", "_")
        if not flag.startswith("-") or name not in defaults:
            known = ", ".join(f"--{name}" for name in defaults)
            raise StartupError(f"Unknown flag {flag}. The flags are {known}.")
        if not has_value:
            text = "true" if isinstance(defaults[name], bool) else next(remaining, "")
        try:
            values[name] = _parse(text, defaults[name])
        except ValueError as error:
            raise StartupError(f"Bad value {text!r} for {flag}: {error}.") from None
    return RayFlags(**values)


def _parse(text: str, default: object) -> object:
    if isinstance(default, bool):
        return parse_switch(text)
    if not isinstance(default, int):
        return text
    if text in ("-1", "None"):  # How Ray spells a port that it does not know yet.
        return default
    if not text.isdecimal() or int(text) > 65535:
        raise ValueError("expected a port from 0 to 65535")
    return int(text)

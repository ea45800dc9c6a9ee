"""Finds the cluster that an operator means, in the places where `ray status` looks."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import click

_HOST_AND_PORT = re.compile(r"(\[[0-9A-Za-z:.%]+\]|[\w.-]+):(\d{1,5})", re.ASCII)
_HINT = "Pass --address HOST:PORT, or set RAY_ADDRESS."
INSPECT_HINT = "If the head has died, run `gcs inspect` there."


def find_address(
    given: str | None, environment: Mapping[str, str], processes: Path = Path("/proc")
) -> str:
    for source, text in (("--address", given), ("RAY_ADDRESS", environment.get("RAY_ADDRESS"))):
        if text and text != "auto":
            return _checked(text, source)
    running = _running_clusters(processes)
    file = rays_folder(environment) / "ray_current_cluster"  # `ray start` leaves its address there.
    try:
        latest = file.read_text(errors="replace").strip()
    except OSError:
        latest = ""
    # The file outlives a cluster that crashed.
    if latest and (latest in running or not running):
        return _checked(latest, str(file))
    if not running:
        raise click.ClickException(
            f"No Ray cluster is running on this machine. {_HINT} {INSPECT_HINT}"
        )
    if len(running) > 1:
        raise click.ClickException(f"Several clusters are running: {', '.join(running)}. {_HINT}")
    return running[0]


def _checked(address: str, source: str) -> str:
    match = _HOST_AND_PORT.fullmatch(address)
    if not match or not 0 < int(match[2]) < 65536:
        raise click.ClickException(
            f"Bad address {address!r} in {source}: expected the GCS's HOST:PORT, "
            "such as 10.0.0.5:6379."
        )
    return address


def rays_folder(environment: Mapping[str, str]) -> Path:
    """Where Ray makes its sessions, unless it is given --temp-dir."""
    return Path(environment.get("RAY_TMPDIR") or environment.get("TMPDIR") or "/tmp", "ray")


def _running_clusters(processes: Path) -> list[str]:
    """What the raylets are connected to or, with no raylet, where a lone server listens."""
    of_raylets, of_servers = set(), set()
    for words in _command_lines(processes):
        flags = dict(word.split("=", 1) for word in words if "=" in word)
        if words[0].rpartition("/")[2] == "raylet":
            of_raylets.add(flags.get("--gcs-address", ""))
        elif "gcs.server" in words[1:4] and flags.get("--gcs_server_port", "0") != "0":
            host = "[::1]" if flags.get("--node-ip-address") == "::1" else "127.0.0.1"
            of_servers.add(f"{host}:{flags['--gcs_server_port']}")
    return sorted(filter(_HOST_AND_PORT.fullmatch, of_raylets or of_servers))


def _command_lines(processes: Path) -> Iterator[list[str]]:
    for folder in processes.glob("[0-9]*"):
        try:
            yield (folder / "cmdline").read_text(errors="replace").split("\0")
        except OSError:  # It has ended, or is not ours to see.
            continue

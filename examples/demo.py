"""Runs `word_count.py` on a throwaway Ray cluster, then asks the cluster's GCS what it served.

Run it with `gcs run -- python examples/demo.py`.
"""

import os
import sys
import tempfile
from pathlib import Path

from gcs.admin_client import fetch_status


def keep_ray_on_this_machine(home: Path) -> None:
    """Left alone, Ray listens on every interface, reports usage and probes for a cloud."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # Stops the cloud probes.
    os.environ.update(
        HOME=str(home),
        RAY_TMPDIR=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Despite its name: use 127.0.0.1, on Linux too.
    )


def show_server(address: str, pid: int) -> None:
    command = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    if "gcs.server" not in command:
        sys.exit(f"Ray's own server, {command[0]}, served this run. Start it with `gcs run --`.")
    status = fetch_status(address)
    calls = status["calls"]
    print(f"\nServed by lean-gcs {status['version']} (pid {status['pid']}) at {address}:")
    for method in sorted(calls, key=calls.get, reverse=True):
        if calls[method]:
            print(f"{calls[method]:7}  {method}")


def main() -> None:
    # Ray's sockets live in this folder, and a socket's path has at most 107 bytes.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        keep_ray_on_this_machine(Path(home))
        # Ray reads those settings when it is imported.
        import ray
        import word_count
        from ray.experimental.internal_kv import _internal_kv_get

        with ray.init(address="local", num_cpus=2, include_dashboard=False):
            word_count.main()
            show_server(ray.get_runtime_context().gcs_address, int(_internal_kv_get(b"gcs_pid")))


if __name__ == "__main__":
    main()

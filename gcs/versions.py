"""Which Ray releases this server speaks to.

Loaded on every start, and by path from other interpreters under `gcs run`, so it imports nothing.
"""

SUPPORTED_RAY_VERSION = "2.61.0"
SUPPORTED_RAY_COMMIT = "57eb4449db0fd947ffd304817e4e063bcf7adeb3"
SUPPORTED_RAY_SERIES = SUPPORTED_RAY_VERSION.rpartition(".")[0]


def is_supported(ray_version: str) -> bool:
    """Ray renumbers its wire protocol between minor releases, so only patch releases may differ."""
    return ray_version.startswith(f"{SUPPORTED_RAY_SERIES}.")


def unsupported_message(ray_version: str) -> str:
    return (
        f"lean-gcs supports Ray {SUPPORTED_RAY_VERSION} and its patch releases, "
        f"but this is Ray {ray_version}. Install 'ray=={SUPPORTED_RAY_SERIES}.*', or use Ray's "
        "own server (run without `gcs run`, after `gcs uninstall`)."
    )

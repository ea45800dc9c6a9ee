"""A lean, crash-safe replacement for Ray's `gcs_server`."""

__version__ = "0.2.0"

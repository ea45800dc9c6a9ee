"""The error of ours that `gcs.admin_client` raises. This name is public."""

from gcs.base.errors import StartupError

__all__ = ["StartupError"]

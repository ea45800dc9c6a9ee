"""Pushes our metrics to the head node's metrics agent, as Ray's own server does."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcs.runtime.app import App


def export_to_agent(app: "App") -> None:
    """Not written yet."""

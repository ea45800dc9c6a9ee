"""The Ray releases that this server speaks to, and a profile for each range of them.

It is loaded on every start, and by path from Ray's own Python under `gcs run`. So it imports
nothing of ours, and runs on Python 3.9.
"""

from __future__ import annotations

from typing import NamedTuple

NEWEST_VERSION = "2.61.0"
NEWEST_COMMIT = "57eb4449db0fd947ffd304817e4e063bcf7adeb3"
FORMAT_1_VERSION = "2.61.0"
"""A store that names no release was written for this one."""
VERSION_VARIABLE = "LEAN_GCS_RAY_VERSION"
"""How the launcher tells the server. It lasts through the supervisor's restarts."""


class Profile(NamedTuple):
    """The defaults are those of the newest release, as are the numbers in `protos/`."""

    series: tuple[str, ...]
    row_format: str = "2.57"
    """Rows are Ray's own messages. Only releases with the same format can share a store."""
    numbers: tuple[tuple[str, int], ...] = ()
    """The fields and enum values that have other numbers."""
    control_pubsub_service: str = "ControlPlanePubSubGcsService"
    log_pubsub_service: str = "ObservabilityPubSubService"
    job_error_service: str = "ObservabilityPubSubService"
    default_auth_mode: str = "token"
    refuses_unasked_token: bool = True
    """With authentication off, a call that carries a token fails."""
    resumes_from_folder: bool = True
    """Ray's Python finds its session again in `gcs_storage_path`."""
    passes_session_dir: bool = True
    removes_bundles_together: bool = True
    batches_sync_messages: bool = True
    gpu_domain_accelerators: tuple[str, ...] = ()
    """A group that selects one of these goes within one GPU domain, without saying so."""
    has_gcs_actor_scheduling: bool = False
    has_passive_head: bool = True
    """A head's processes wait while its server stands by."""
    has_worker_events: bool = True


_CHANNELS_BEFORE_2_57 = (
    ("GCS_ACTOR_CHANNEL", 3, "actor_message", 7),
    ("GCS_JOB_CHANNEL", 4, "job_message", 8),
    ("GCS_NODE_INFO_CHANNEL", 5, "node_info_message", 9),
    ("GCS_WORKER_DELTA_CHANNEL", 6, "worker_delta_message", 10),
    ("RAY_ERROR_INFO_CHANNEL", 7, "error_info_message", 11),
    ("RAY_LOG_CHANNEL", 8, "log_batch_message", 12),
    ("RAY_NODE_RESOURCE_USAGE_CHANNEL", 9, "node_resource_usage_message", 13),
    ("GCS_NODE_ADDRESS_AND_LIVENESS_CHANNEL", 10, "node_address_and_liveness_message", 14),
)

# Each is the one above it, and what differs.
_2_61 = Profile(("2.61",))
_2_58 = _2_61._replace(
    series=("2.58", "2.59", "2.60"),
    default_auth_mode="disabled",
    refuses_unasked_token=False,
    has_passive_head=False,
)
_2_57 = _2_58._replace(series=("2.57",), has_worker_events=False)
_2_56 = _2_57._replace(
    series=("2.56",),
    row_format="2.54",
    numbers=(
        *((f"ChannelType.{name}", number) for name, number, _, _ in _CHANNELS_BEFORE_2_57),
        *((f"PubMessage.{name}", number) for _, _, name, number in _CHANNELS_BEFORE_2_57),
        ("PubMessage.sequence_id", 15),
        # Ray has a string under its number. Here it is a field of our own, which Ray passes over.
        ("PlacementGroupTableData.topology_strategy", 10002),
    ),
    resumes_from_folder=False,
    gpu_domain_accelerators=("GB200", "GB300"),
)
_2_54 = _2_56._replace(
    series=("2.54", "2.55"),
    control_pubsub_service="InternalPubSubGcsService",
    log_pubsub_service="InternalPubSubGcsService",
    job_error_service="JobInfoGcsService",
    removes_bundles_together=False,
    gpu_domain_accelerators=(),
)
_2_53 = _2_54._replace(
    series=("2.53",),
    row_format="2.52",
    passes_session_dir=False,
    has_gcs_actor_scheduling=True,
)
_2_52 = _2_53._replace(series=("2.52",), batches_sync_messages=False)

PROFILES = {
    series: profile
    for profile in (_2_52, _2_53, _2_54, _2_56, _2_57, _2_58, _2_61)
    for series in profile.series
}
"""By minor release, oldest first."""
SUPPORTED_RANGE = f"{next(iter(PROFILES))} to {next(reversed(PROFILES))}"


def series_of(version: str) -> str:
    return ".".join(version.split(".")[:2])


def find_profile(version: str) -> Profile | None:
    """Ray renumbers its protocol between minor releases, so only the patch is free."""
    return PROFILES.get(series_of(version))


def unsupported_message(version: str) -> str:
    return (
        f"lean-gcs supports Ray {SUPPORTED_RANGE}, but this is Ray {version}. Install "
        f"'ray=={series_of(NEWEST_VERSION)}.*', or use Ray's own server (run without `gcs run`, "
        "after `gcs uninstall`)."
    )


def store_conflict(stored_version: str, version: str) -> str | None:
    """Why rows that were written for one release cannot be served to another, if they cannot."""
    stored, ours = find_profile(stored_version), find_profile(version)
    if stored and ours and stored.row_format == ours.row_format:
        return None
    return f"it was written for Ray {stored_version[:20]}, and Ray {version} cannot read its rows"

"""Ray's own settings. `--config_list` beats the variable `RAY_<key>`, which beats the default."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from gcs.base.errors import StartupError
from gcs.releases import profiles
from gcs.releases.profiles import Profile


@dataclass(frozen=True, slots=True)
class RayConfig:
    text: str = "{}"
    """The decoded `--config_list`, which raylets fetch."""
    version: str = profiles.NEWEST_VERSION
    profile: Profile = profiles.PROFILES[profiles.series_of(version)]

    AUTH_MODE: str = "token"
    ENABLE_K8S_TOKEN_AUTH: bool = False
    ENABLE_GCS_LEADER_ELECTION: bool = False
    USE_TLS: bool = False
    TLS_SERVER_CERT: str = ""
    TLS_SERVER_KEY: str = ""
    TLS_CA_CERT: str = ""
    enable_cluster_auth: bool = True

    max_grpc_message_size: int = 512 << 20
    grpc_keepalive_time_ms: int = 10_000
    grpc_keepalive_timeout_ms: int = 20_000
    grpc_client_keepalive_time_ms: int = 300_000
    grpc_client_keepalive_timeout_ms: int = 120_000
    grpc_enable_http_proxy: bool = False

    health_check_initial_delay_ms: int = 5000
    health_check_period_ms: int = 3000
    health_check_timeout_ms: int = 10_000
    health_check_failure_threshold: int = 5
    gcs_pull_resource_loads_period_milliseconds: int = 1000
    gcs_resource_broadcast_max_batch_delay_ms: int = 0
    ray_syncer_message_refresh_interval_ms: int = 3000

    subscriber_timeout_ms: int = 300_000
    publish_batch_size: int = 5000
    publisher_entity_buffer_max_bytes: int = 1 << 30

    maximum_gcs_dead_node_cached_count: int = 1000
    maximum_gcs_dead_worker_cached_count: int = 100_000
    maximum_gcs_destroyed_actor_cached_count: int = 100_000
    actor_graceful_shutdown_timeout_ms: int = 30_000
    gcs_create_placement_group_retry_min_interval_ms: int = 100
    gcs_create_placement_group_retry_max_interval_ms: int = 1000
    gcs_create_placement_group_retry_multiplier: float = 1.5
    max_placement_group_load_report_size: int = 1000
    predefined_unit_instance_resources: str = "GPU"
    custom_unit_instance_resources: str = "neuron_cores,TPU,NPU,HPU,RBLN,FURIOSA,TTNPU,MBLT,MLU"
    task_rpc_inlined_bytes_limit: int = 10 << 20

    task_events_max_num_task_in_gcs: int = 100_000
    task_events_max_num_profile_events_per_task: int = 1000
    gcs_mark_task_failed_on_worker_dead_delay_ms: int = 1000
    gcs_mark_task_failed_on_job_done_delay_ms: int = 15_000

    gcs_storage: str = "memory"
    gcs_storage_path: str = ""
    external_storage_namespace: str = "default"
    redis_db_connect_retries: int = 120
    redis_db_connect_wait_milliseconds: int = 500
    REDIS_CA_CERT: str = ""
    REDIS_CA_PATH: str = ""
    REDIS_CLIENT_CERT: str = ""
    REDIS_CLIENT_KEY: str = ""
    REDIS_SERVER_NAME: str = ""

    gcs_actor_scheduling_enabled: bool = False
    enable_autoscaler_v2: bool = False
    enable_infeasible_task_early_exit: bool = False
    event_log_reporter_enabled: bool = True
    enable_metrics_collection: bool = True
    metrics_report_interval_ms: int = 10_000
    enable_ray_event: bool = False
    enable_export_api_write: bool = False
    enable_export_api_write_config: str = ""
    ray_events_report_interval_ms: int = 1000
    ray_event_recorder_max_queued_events: int = 10_000

    @property
    def export_sources(self) -> list[str]:
        """Those of the export files that are the server's to write."""
        named = {source.strip() for source in self.enable_export_api_write_config.split(",")}
        return [each for each in _EXPORTS if self.enable_export_api_write or each in named]

    @property
    def has_k8s_auth_mode(self) -> bool:
        """Ray 2.52 and 2.53 have this in place of ENABLE_K8S_TOKEN_AUTH."""
        return self.AUTH_MODE.lower() == "k8s"

    @property
    def reviews_tokens(self) -> bool:
        return self.ENABLE_K8S_TOKEN_AUTH or self.has_k8s_auth_mode


SETTINGS = fields(RayConfig)[3:]
UNSUPPORTED = {"gcs_actor_scheduling_enabled": "choosing nodes for actors itself"}
_UNSIGNED = {
    "max_grpc_message_size",
    "gcs_pull_resource_loads_period_milliseconds",
    "gcs_resource_broadcast_max_batch_delay_ms",
    "subscriber_timeout_ms",
    "maximum_gcs_dead_node_cached_count",
    "maximum_gcs_dead_worker_cached_count",
    "maximum_gcs_destroyed_actor_cached_count",
    "gcs_create_placement_group_retry_min_interval_ms",
    "gcs_create_placement_group_retry_max_interval_ms",
    "gcs_mark_task_failed_on_worker_dead_delay_ms",
    "gcs_mark_task_failed_on_job_done_delay_ms",
    "metrics_report_interval_ms",
    "ray_events_report_interval_ms",
    "ray_event_recorder_max_queued_events",
}
"""In Ray a negative value of these wraps round to a huge one."""
_LARGEST = 2**31 - 1  # The most that gRPC takes: 2 GiB, or 24 days.
_EXPORTS = ("EXPORT_ACTOR", "EXPORT_NODE", "EXPORT_DRIVER_JOB")


def require_profile(version: str) -> Profile:
    if (profile := profiles.find_profile(version)) is None:
        raise StartupError(profiles.unsupported_message(version))
    return profile


def load_ray_config(
    config_list: str, environment: Mapping[str, str], version: str = profiles.NEWEST_VERSION
) -> RayConfig:
    text, given = _decode(config_list)
    profile = require_profile(version)
    values: dict[str, Any] = {"AUTH_MODE": profile.default_auth_mode}
    # Other keys are for raylets and workers, so they are not ours to judge.
    for item in SETTINGS:
        value = given.get(item.name, environment.get(f"RAY_{item.name}"))
        if value is not None:
            values[item.name] = _convert(item.name, value, item.default)
    if not profile.has_gcs_actor_scheduling:  # Then Ray ignores it too.
        values.pop("gcs_actor_scheduling_enabled", None)
    config = RayConfig(text, version, profile, **values)
    _refuse_unsupported(config)
    _check_election(config, environment)
    return config


def _decode(config_list: str) -> tuple[str, dict[str, Any]]:
    try:
        text = base64.b64decode(config_list, validate=True).decode()
        given = json.loads(text or "{}")
    except ValueError as error:
        raise StartupError(f"--config_list is not base64 of JSON: {error}.") from None
    if not isinstance(given, dict):
        raise StartupError("--config_list must hold a JSON object.")
    return text, given


def _convert(name: str, value: Any, default: object) -> object:
    if isinstance(default, bool):
        return str(value).lower() in ("1", "true")
    if isinstance(default, str):
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        number = float(value) if isinstance(default, float) else int(value)
    except (TypeError, ValueError, OverflowError):
        kind = "a number" if isinstance(default, float) else "a whole number"
        raise StartupError(
            f"Bad value {value!r} for Ray's setting {name}: expected {kind}."
        ) from None
    return _LARGEST if number < 0 and name in _UNSIGNED else max(-_LARGEST, min(number, _LARGEST))


def _refuse_unsupported(config: RayConfig) -> None:
    for name, feature in UNSUPPORTED.items():
        if getattr(config, name):
            raise StartupError(f"Ray's setting {name} is on, but lean-gcs does not do {feature}.")
    if config.ENABLE_K8S_TOKEN_AUTH and config.AUTH_MODE.lower() == "disabled":
        raise StartupError(
            "Ray's setting ENABLE_K8S_TOKEN_AUTH is on, but authentication is off. "
            "Set RAY_AUTH_MODE=token too."
        )
    if not config.profile.resumes_from_folder and (
        config.gcs_storage == "rocksdb" or config.gcs_storage_path
    ):
        raise StartupError(
            f"Ray {config.version} cannot find its session again in a folder, so gcs_storage "
            "cannot be rocksdb and gcs_storage_path must be empty. To outlive the head, set "
            "RAY_REDIS_ADDRESS. A crash of the server alone needs neither."
        )
    if config.gcs_storage not in ("memory", "redis", "rocksdb"):
        raise StartupError(
            f"Bad value {config.gcs_storage!r} for Ray's setting gcs_storage: "
            "expected memory, redis or rocksdb."
        )


def _check_election(config: RayConfig, environment: Mapping[str, str]) -> None:
    if not config.ENABLE_GCS_LEADER_ELECTION:
        return
    variable = "RAY_ENABLE_GCS_LEADER_ELECTION"
    if not config.profile.has_passive_head:
        raise StartupError(
            f"{variable} is on, but a head of Ray {config.version} cannot stand by. Upgrade Ray, "
            "or run one head."
        )
    if not _convert(variable, environment.get(variable), False):
        raise StartupError(
            "Ray's setting ENABLE_GCS_LEADER_ELECTION is on, but Ray's Python reads it only from "
            f"the environment. Set {variable}=1."
        )

"""Finds and opens the store that the flags and settings call for."""

import logging
import os
import sqlite3

from gcs.base.errors import StartupError
from gcs.settings.definition import Settings
from gcs.settings.ray_config import RayConfig
from gcs.settings.ray_flags import RayFlags
from gcs.storage import schema

log = logging.getLogger(__name__)


def is_durable(ray: RayConfig) -> bool:
    """Commits reach the disk itself, and not only the kernel."""
    return ray.gcs_storage == "rocksdb"


def choose_folder(flags: RayFlags, settings: Settings, ray: RayConfig) -> str:
    _require_one_store(flags, ray)
    if is_durable(ray):
        if not ray.gcs_storage_path:
            raise StartupError(
                "Ray's setting gcs_storage is rocksdb, but gcs_storage_path is empty."
            )
        folder = ray.gcs_storage_path
    elif settings.storage_path:
        folder = os.path.expanduser(settings.storage_path)
    elif flags.session_dir:
        folder = os.path.join(flags.session_dir, "lean_gcs")
    else:
        raise StartupError(
            "The store needs a folder: pass --session-dir or set GCS_SERVER_STORAGE_PATH."
        )
    return os.path.abspath(folder)


def open_alone(
    path: str, session_name: str, ray: RayConfig, *, must_exist: bool
) -> sqlite3.Connection:
    database = schema.open_database(
        path, durable=is_durable(ray), must_exist=must_exist, ray_version=ray.version
    )
    stored = schema.stored_session_name(database).decode(errors="replace")
    # Ray would fail on an assertion a moment later, after we had changed the old cluster.
    if session_name and stored.startswith("session_") and stored != session_name:
        raise StartupError(
            f"The store {path} belongs to {stored[:100]}, but Ray is starting {session_name}. "
            + way_to_resume(ray)
        )
    return database


def way_to_resume(ray: RayConfig) -> str:
    if not ray.profile.resumes_from_folder:
        return f"Choose an empty folder. Ray {ray.version} resumes a session only from Redis."
    return (
        "Choose an empty folder or, to resume that session, name this one in Ray's "
        "gcs_storage_path, with the session's name in its file session_name."
    )


def open_beside_redis(path: str) -> sqlite3.Connection:
    try:
        return schema.open_database(path, durable=False)
    except schema.DamagedStoreError:
        # A power cut can do this to a file that is never synced, and Redis has it all.
        log.warning("The store is damaged. Keeping it as %s.damaged.", path)
        for suffix in ("-wal", "-shm", ""):
            if os.path.exists(path + suffix):
                os.replace(path + suffix, f"{path}.damaged{suffix}")
        return schema.open_database(path, durable=False)


def _require_one_store(flags: RayFlags, ray: RayConfig) -> None:
    if ray.gcs_storage == "redis" and not flags.redis_address:
        raise StartupError("Ray's setting gcs_storage is redis, but RAY_REDIS_ADDRESS is not set.")
    if ray.ENABLE_GCS_LEADER_ELECTION and not flags.redis_address:
        raise StartupError(
            "RAY_ENABLE_GCS_LEADER_ELECTION is on, but RAY_REDIS_ADDRESS is not set. Heads elect "
            "their leader in Redis, and share the cluster's state there."
        )
    if ray.gcs_storage == "rocksdb" and flags.redis_address:
        raise StartupError(
            "Ray's setting gcs_storage is rocksdb, and a Redis address is given too. Choose one."
        )

"""Everything that a server is told before it opens anything."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gcs.server.last_start import LastStart
from gcs.server.supervisor import FALL_BACK_VARIABLE
from gcs.settings.live import LiveSettings
from gcs.settings.loading import Given, resolve
from gcs.settings.mistakes import find_mistakes
from gcs.settings.ray_config import RayConfig, load_ray_config
from gcs.settings.ray_flags import RayFlags
from gcs.storage.folder import Location
from gcs.storage.opening import choose_folder
from gcs.transport import security

_OLD_RESTART_VARIABLE = "LEAN_GCS_RESTARTED"
"""All that the supervisor of release 0.1 tells us. It stays in charge after `gcs restart`."""


@dataclass(frozen=True, slots=True, repr=False)  # No repr: it would show the token.
class Configuration:
    flags: RayFlags
    settings: LiveSettings
    mistakes: list[str]
    ray: RayConfig
    location: Location
    token: str | None
    tls_files: list[str]
    started_at: float
    predecessor: str = ""
    """The address of the leader that this process has taken over from."""
    has_watched_predecessor: bool = False
    """Otherwise Redis may be a restored copy, and that leader the living original's."""

    def for_next_server(self, redis_epoch: int | None) -> LastStart:
        folder = self.location.folder
        return LastStart(self.settings.given, folder, self.token, self.tls_files, redis_epoch)


def configure(
    flags: RayFlags,
    given: Given,
    ray_version: str,
    environment: Mapping[str, str],
    last: LastStart | None,
) -> Configuration:
    """After a crash, the last server's token, TLS files and folder stand."""
    ray = load_ray_config(flags.config_list, environment, ray_version)
    if flags.log_dir and not flags.session_dir and not ray.profile.passes_session_dir:
        flags = replace(flags, session_dir=os.path.dirname(os.path.abspath(flags.log_dir)))
    token = last.token if last else security.load_token(ray, environment)
    if ray.reviews_tokens and not last:  # So that a start that cannot work touches nothing.
        from gcs.transport.kubernetes import ApiServer

        ApiServer(ray, environment)
    tls_files = (last and last.tls_files) or security.read_tls_files(ray)
    location = (
        Location(last.folder, is_restart=True, redis_epoch=last.redis_epoch)
        if last
        else Location(
            choose_folder(flags, resolve(given), ray), _OLD_RESTART_VARIABLE in environment
        )
    )
    settings = LiveSettings(
        given, location.folder, is_falling_back=FALL_BACK_VARIABLE in environment
    )
    mistakes = list(find_mistakes(environment, given))
    return Configuration(flags, settings, mistakes, ray, location, token, tls_files, time.time())

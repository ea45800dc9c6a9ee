"""The server process: `python -m gcs.server FLAGS`. Operators start it through `gcs_server`."""

import gc
import os
import sys
from typing import TYPE_CHECKING

from gcs.base.errors import StartupError
from gcs.base.log import configure_logging, fatal
from gcs.releases.profiles import NEWEST_VERSION, VERSION_VARIABLE
from gcs.releases.schemas import use_schemas_of
from gcs.server import process
from gcs.server.last_start import choose_settings, take_last_start
from gcs.settings.loading import resolve
from gcs.settings.ray_config import require_profile
from gcs.settings.ray_flags import RayFlags, parse_ray_flags

if TYPE_CHECKING:
    from gcs.diagnostics.profiling.tracking import Capture


def main() -> None:
    configure_logging(
        os.environ.get("RAY_BACKEND_LOG_LEVEL", "info"),
        as_json=os.environ.get("RAY_BACKEND_LOG_JSON") == "1",
    )
    try:
        process.prepare_process()
        _run(parse_ray_flags(sys.argv[1:]))
    except StartupError as error:
        fatal(str(error))
        os._exit(1)


def _run(flags: RayFlags) -> None:
    last = take_last_start()
    given = choose_settings(os.environ, last)
    ray_version = os.environ.get(VERSION_VARIABLE) or NEWEST_VERSION
    use_schemas_of(require_profile(ray_version))
    capture = _track_allocations() if resolve(given).profile_from_start else None
    # These come after `prepare_process` and `use_schemas_of`, which decide how they load.
    import asyncio

    import uvloop

    from gcs.server.assembly import build_server
    from gcs.server.configuration import configure

    async def serve() -> None:
        config = configure(flags, given, ray_version, os.environ, last)
        heartbeat = process.Heartbeat()
        if config.ray.ENABLE_GCS_LEADER_ELECTION:
            from gcs.server.standby import become_leader

            config = await become_leader(config, heartbeat)
        gc.disable()  # What a start makes stays. The server turns it on again.
        server = build_server(config, heartbeat, capture)
        server.start()
        process.on_stop_signal(loop := asyncio.get_running_loop(), server.stop)
        server.report_ready()
        await loop.create_future()

    uvloop.new_event_loop().run_until_complete(serve())


def _track_allocations() -> "Capture":
    from gcs.diagnostics.profiling.tracking import Capture

    try:
        return Capture(every_object=True)
    except (ImportError, OSError, RuntimeError) as error:
        raise StartupError(f"PROFILE_FROM_START is on, but memray did not start: {error}") from None


if __name__ == "__main__":
    main()

"""The server process: `python -m gcs.server FLAGS`. Operators start it through `gcs_server`."""

import gc
import logging
import os
import signal
import sys

from gcs.errors import StartupError
from gcs.observe.log import configure_logging, fatal
from gcs.runtime import process
from gcs.runtime.last_start import choose_settings, take_last_start
from gcs.settings.ray_flags import RayFlags, parse_ray_flags

log = logging.getLogger("gcs.server")

_ALLOCATIONS_PER_COLLECTION = 20_000  # The tables make many small objects, and few cycles.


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
    settings = choose_settings(os.environ, last)
    if settings.profile_from_start:
        _track_allocations()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # These come after `prepare_process`, which decides how gRPC is loaded.
    import asyncio

    import uvloop

    from gcs.runtime.app import App

    async def serve() -> None:
        app = App(flags, settings, os.environ, last)
        app.start()
        gc.freeze()
        stopping = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        process.write_port_file(flags, app.transport.port)
        app.heartbeat.start(app.transport.port, app.this_start.encode())
        await stopping.wait()
        app.committer.flush()
        log.info("Stopping.")
        process.exit_at_once()

    uvloop.new_event_loop().run_until_complete(serve())


def _track_allocations() -> None:
    from gcs.observe.profiling import tracking

    try:
        tracking.from_start.append(tracking.Capture(every_object=True))
    except (ImportError, OSError, RuntimeError) as error:
        raise StartupError(f"PROFILE_FROM_START is on, but memray did not start: {error}") from None


if __name__ == "__main__":
    main()

"""`python -m gcs.server.trial FLAGS`: all of a start that can be done beside the running server.

It takes no lock, writes nothing and calls nobody. If it fails, its last line says why.
"""

import contextlib
import os
import sqlite3
import sys
from importlib import import_module

from gcs.base.errors import StartupError
from gcs.releases.profiles import NEWEST_VERSION, VERSION_VARIABLE
from gcs.releases.schemas import use_schemas_of
from gcs.server import process
from gcs.server.last_start import take_last_start
from gcs.settings.loading import read_given
from gcs.settings.ray_config import require_profile
from gcs.settings.ray_flags import parse_ray_flags


def _try_start() -> None:
    process.prepare_process()
    ray_version = os.environ.get(VERSION_VARIABLE) or NEWEST_VERSION
    use_schemas_of(require_profile(ray_version))
    # These come after `prepare_process` and `use_schemas_of`, which decide how they load.
    import uvloop

    from gcs.server.configuration import configure
    from gcs.server.offline import load_cluster
    from gcs.storage import schema
    from gcs.storage.folder import FILE_NAME
    from gcs.transport.grpc_server import listen
    from gcs.transport.options import server_options
    from gcs.transport.security import load_tls

    flags, given = parse_ray_flags(sys.argv[1:]), read_given(os.environ)
    config = configure(flags, given, ray_version, os.environ, take_last_start())
    settings = config.settings.in_force
    import_module("gcs.server.assembly")
    if flags.redis_address:
        import_module("gcs.storage.redis.mirror")
    if config.ray.ENABLE_GCS_LEADER_ELECTION:
        import_module("gcs.server.standby")
    if settings.metrics_port:
        import_module("gcs.diagnostics.metrics_endpoint")

    async def try_grpc() -> None:
        listen("127.0.0.1", 0, server_options(settings, config.ray), load_tls(config.tls_files))

    uvloop.new_event_loop().run_until_complete(try_grpc())
    path = os.path.join(config.location.folder, FILE_NAME)
    try:
        schema.inspect(path, ray_version)
        with contextlib.closing(schema.open_snapshot(path)) as snapshot:
            load_cluster(snapshot, settings, config.ray)
    except sqlite3.Error as error:
        raise schema.explain_failure(path, error) from None


if __name__ == "__main__":
    try:
        _try_start()
    except StartupError as failure:
        print(" ".join(str(failure).splitlines()), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # gRPC's threads would not end.

"""The few files of a Ray package that the launchers touch."""

from gcs.releases.profiles import NEWEST_COMMIT, NEWEST_VERSION

INIT = """
from ray._version import commit as __commit__, version as __version__
import ray._private.services
"""

SERVICES = """
import os

GCS_SERVER_EXECUTABLE = "Ray's own"

def start_gcs_server():
    if starting_file := os.environ.get("LEAN_GCS_STARTING_FILE"):
        os.unlink(starting_file)  # As our server does once it serves.
    return GCS_SERVER_EXECUTABLE
"""


class FakeRay:
    def __init__(self, site_packages):
        self.directory = site_packages / "ray"
        self.server = self.directory / "core/src/ray/gcs/gcs_server"
        self.original = self.server.with_name("gcs_server.ray-original")
        self.server.parent.mkdir(parents=True)
        (self.directory / "_private").mkdir()
        (self.directory / "__init__.py").write_text(INIT)
        (self.directory / "_private/services.py").write_text(SERVICES)
        self.pip_install(NEWEST_VERSION, NEWEST_COMMIT)

    def pip_install(self, version, commit="f" * 40):
        """As pip does, replace the files that Ray's wheel lists and leave any others."""
        (self.directory / "_version.py").write_text(f'commit = "{commit}"\nversion = "{version}"\n')
        self.server.unlink(missing_ok=True)
        self.server.write_text(f"binary of Ray {version}")
        self.server.chmod(0o755)

    def server_folder(self):
        return sorted(path.name for path in self.server.parent.iterdir())

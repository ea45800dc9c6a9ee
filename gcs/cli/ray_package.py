"""Facts about an installed Ray, read from its files: importing it is too slow and too large."""

import os
from importlib.util import find_spec

SERVER_PATH_IN_PACKAGE = "core/src/ray/gcs/gcs_server"
# Set by the `gcs run` hook, since the Ray that launches us may live in another environment.
RAY_DIR_VARIABLE = "LEAN_GCS_RAY_DIR"


class RayPackage:
    def __init__(self, directory: str, version: str, commit: str) -> None:
        self.directory = directory
        self.version = version
        self.commit = commit

    @classmethod
    def at(cls, directory: str) -> "RayPackage | None":
        """The package in `directory`, or None if that is not a Ray package."""
        # Older releases keep both constants in __init__.py.
        for file_name in ("_version.py", "__init__.py"):
            constants = _string_constants(os.path.join(directory, file_name))
            version = constants.get("version") or constants.get("__version__")
            commit = constants.get("commit") or constants.get("__commit__")
            if version and commit:
                return cls(directory, version, commit)
        return None

    @classmethod
    def importable(cls) -> "RayPackage | None":
        """The package that `import ray` would load."""
        spec = find_spec("ray")
        return cls.at(os.path.dirname(spec.origin)) if spec and spec.origin else None

    @classmethod
    def containing(cls, server_path: str) -> "RayPackage | None":
        """The package in which `server_path` stands in for Ray's binary."""
        path = os.path.abspath(server_path)
        directory = path.removesuffix(f"/{SERVER_PATH_IN_PACKAGE}")
        return cls.at(directory) if directory != path else None


def _string_constants(path: str) -> dict[str, str]:
    """The file's top-level lines of the form `name = "text"`."""
    try:
        with open(path, encoding="utf-8", errors="replace") as source:
            assignments = [line.partition(" = ") for line in source]
    except OSError:
        return {}
    return {name: value.split('"')[1] for name, _, value in assignments if value.startswith('"')}

"""Loaded at the start of every Python process under `gcs run`, Ray's workers included.

Ray has no setting for the path of its server, so this changes the constant that holds it, if and
when the process imports Ray. The interpreter may be an older one, with no `gcs` package to import.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_SERVICES_MODULE = "ray._private.services"
_STARTING_FILE_VARIABLE = "LEAN_GCS_STARTING_FILE"  # The supervisor has the other end.


class _ServicesFinder:
    """Lets the other finders locate Ray's process launcher, and redirects it once it has loaded."""

    def __init__(self, executable: str) -> None:
        self._executable = executable

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _SERVICES_MODULE:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._redirect_after_loading(spec.loader)
                return spec
        return None

    def _redirect_after_loading(self, loader: Any) -> None:
        load = loader.exec_module

        def load_and_redirect(module: ModuleType) -> None:
            load(module)
            if module.__name__ == _SERVICES_MODULE:  # Some loaders serve many modules.
                _redirect(module, self._executable)

        loader.exec_module = load_and_redirect


def _redirect(services: Any, executable: str) -> None:
    from functools import wraps

    start_gcs_server = services.start_gcs_server

    @wraps(start_gcs_server)
    def check_version_and_start(*args: Any, **kwargs: Any) -> Any:
        _require_supported(sys.modules["ray"])
        return _start_and_wait(lambda: start_gcs_server(*args, **kwargs))

    services.GCS_SERVER_EXECUTABLE = executable
    services.start_gcs_server = check_version_and_start


def _start_and_wait(start: Callable[[], Any]) -> Any:
    """Ray does not notice that its server has exited, and would call it for 40 s."""
    import tempfile
    import time

    descriptor, path = tempfile.mkstemp(prefix="lean-gcs-starting-")
    os.environ[_STARTING_FILE_VARIABLE] = path
    try:
        started = start()
        while os.path.exists(path):
            if started.process.poll() is not None:
                reason = os.read(descriptor, 1 << 16).decode(errors="replace")
                raise RuntimeError(f"lean-gcs did not start. {reason or 'See gcs_server.err.'}")
            time.sleep(0.01)
        return started
    finally:
        del os.environ[_STARTING_FILE_VARIABLE]
        os.close(descriptor)
        if os.path.exists(path):
            os.unlink(path)


def _require_supported(ray: ModuleType) -> None:
    """Refuse in the user's own process, where the message cannot get lost in a log file."""
    from runpy import run_path

    profiles = run_path(os.path.join(_HERE, os.pardir, os.pardir, "releases", "profiles.py"))
    # Programs may assign to `__version__`. Old releases have nothing else.
    version = getattr(sys.modules.get("ray._version"), "version", ray.__version__)
    if not profiles["find_profile"](version):
        sys.exit(profiles["unsupported_message"](version))
    # `gcs_server` checks too, and may not be able to find this Ray by itself.
    os.environ["LEAN_GCS_RAY_DIR"] = ray.__path__[0]


def _load_shadowed_sitecustomize() -> None:
    """Python loads only the first `sitecustomize` on its path. Give the next one its turn."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)


if __name__ == "sitecustomize":
    if os.environ.get("LEAN_GCS_EXECUTABLE"):
        sys.meta_path.insert(0, _ServicesFinder(os.environ["LEAN_GCS_EXECUTABLE"]))
    _load_shadowed_sitecustomize()

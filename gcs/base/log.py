"""Log lines in the format of Ray's own processes, which its launcher and `ray logs` read."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LEVELS = {
    "trace": logging.DEBUG,
    "debug": logging.DEBUG,
    "warning": logging.WARNING,
    "error": logging.ERROR,
    "fatal": logging.CRITICAL,
}
_FORMAT = (
    "[%(asctime)s %(levelname).1s %(process)d %(process)d] (gcs_server) "
    "%(filename)s:%(lineno)d: %(message)s"
)
_WINDOW_SECONDS = 60
_LINES_PER_WINDOW = 100


class _RepeatLimit(logging.Filter):
    """Keeps one noisy line of code from filling the disk."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[str, int], tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        site, now = (record.pathname, record.lineno), time.monotonic()
        started, count = self._windows.get(site, (now, 0))
        if now - started > _WINDOW_SECONDS:
            if count > _LINES_PER_WINDOW:
                record.msg = f"{record.msg} ({count - _LINES_PER_WINDOW} like this were left out.)"
            started, count = now, 0
        self._windows[site] = (started, count + 1)
        return count < _LINES_PER_WINDOW


class _Formatter(logging.Formatter):
    as_json = False

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        if not self.as_json:
            return line
        return json.dumps(
            {
                "asctime": record.asctime,
                "levelname": record.levelname[0],
                "message": "\n".join(filter(None, (record.message, record.exc_text))),
                "component": "gcs_server",
                "filename": record.filename,
                "lineno": record.lineno,
            },
            separators=(",", ":"),
        )


_FORMATTER = _Formatter(_FORMAT)


@contextmanager
def logging_failure(what: str) -> Iterator[None]:
    """For diagnostics. They change no table, so their failure need not stop the server."""
    try:
        yield
    except Exception:
        logging.getLogger(__name__).exception("Failed to %s.", what)


def configure_logging(level_name: str, *, as_json: bool = False) -> None:
    """Log to stdout. Ray shows stderr to every driver, so only `fatal` writes there."""
    handler = logging.StreamHandler(sys.stdout)
    _FORMATTER.as_json = as_json
    handler.setFormatter(_FORMATTER)
    handler.addFilter(_RepeatLimit())
    logging.raiseExceptions = False  # A full disk must not spill tracebacks onto stderr.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("gcs").setLevel(_LEVELS.get(level_name.lower(), logging.INFO))
    logging.captureWarnings(True)


def fatal(message: str) -> None:
    """Write the one line that explains why the process is about to exit."""
    caller = sys._getframe(1)
    one_line = " ".join(message.splitlines())
    record = logging.LogRecord(
        "gcs", logging.ERROR, caller.f_code.co_filename, caller.f_lineno, one_line, None, None
    )
    logging.StreamHandler(sys.stderr).emit(
        logging.makeLogRecord({"msg": _FORMATTER.format(record)})
    )

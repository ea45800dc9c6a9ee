"""How the last server ended, if it had time to say. It is a file of its own beside the store,
because a server that fails may commit nothing."""

import contextlib
import os
import time
from typing import NamedTuple

_FILE_NAME = ".ended"


class Ending(NamedTuple):
    time_ms: int
    text: str


def write_ending(folder: str, text: str) -> None:
    with contextlib.suppress(OSError), open(os.path.join(folder, _FILE_NAME), "wb") as file:
        file.write(b"%d " % (time.time_ns() // 1_000_000) + os.fsencode(text))


def read_ending(folder: str) -> Ending | None:
    try:
        with open(os.path.join(folder, _FILE_NAME), errors="replace") as file:
            time_ms, _, text = file.read(4096).partition(" ")
        return Ending(int(time_ms), text)
    except (OSError, ValueError):
        return None


def take_ending(folder: str) -> Ending | None:
    """For a start: what is in the file from then on is about the new server."""
    ending = read_ending(folder)
    with contextlib.suppress(OSError):
        os.unlink(os.path.join(folder, _FILE_NAME))
    return ending

"""What a server leaves with its supervisor for the next one, so that a restart depends on no file
that may have been changed since. After `gcs restart`, the reader is a later release."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from gcs.server.supervisor import FALL_BACK_VARIABLE, LAST_START_VARIABLE
from gcs.settings.loading import Given, read_given

_LONGEST_TEXT = 100_000  # It travels in one variable.


@dataclass(frozen=True, slots=True)
class LastStart:
    given: Given
    folder: str
    token: str | None
    tls_files: list[str] | None
    redis_epoch: int | None

    def encode(self) -> str:
        text = json.dumps(asdict(self))
        return text if len(text) < _LONGEST_TEXT else json.dumps(asdict(self) | {"tls_files": None})


def take_last_start() -> LastStart | None:
    """None unless a server has served under this supervisor. No child may inherit the secrets."""
    text = os.environ.pop(LAST_START_VARIABLE, "")
    return LastStart(**json.loads(text)) if text else None


def choose_settings(environment: Mapping[str, str], last: LastStart | None) -> Given:
    return last.given if last and FALL_BACK_VARIABLE in environment else read_given(environment)

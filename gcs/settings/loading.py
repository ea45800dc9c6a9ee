"""Reads the settings. A variable beats the file, which beats the default."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gcs.base.errors import StartupError
from gcs.base.system import memory_limit
from gcs.settings.definition import DEFINITIONS, PARSERS, Settings

PREFIX = "GCS_SERVER_"
CONFIG_VARIABLE = PREFIX + "CONFIG"
# Ray itself, and Kubernetes for a service named gcs-server, set variables with our prefix.
_FOREIGN_NAMES = ("PORT", "SERVICE_", "REQUEST_TIMEOUT")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")


Given = dict[str, tuple[str, str]]
"""By setting: its text, and where that came from."""


def load_settings(environment: Mapping[str, str]) -> Settings:
    return resolve(read_given(environment))


def read_given(environment: Mapping[str, str]) -> Given:
    path = unquote(environment.get(CONFIG_VARIABLE, ""))
    found = [*_from_file(path), *_from_variables(environment)]
    for name, text, origin in found:
        parse_setting(name, text, origin)
    return {name: (text, origin) for name, text, origin in found}


def resolve(given: Given) -> Settings:
    values = {name: parse_setting(name, text, origin) for name, (text, origin) in given.items()}
    budget = values.setdefault("memory_budget", memory_limit() // 2)
    for name, setting in DEFINITIONS.items():
        if name not in values:
            values[name] = setting.default_under(budget)
    return Settings(**values)


def unquote(text: str) -> str:
    """A Docker env file, or a YAML value, passes on the quotes that a shell would have removed."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in _QUOTES else text


def parse_setting(name: str, text: str, origin: str) -> Any:
    setting = DEFINITIONS[name]
    parse = PARSERS[setting.kind]
    try:
        value = parse(unquote(text))
        if isinstance(value, str) and value.startswith(tuple(pair[0] for pair in _QUOTES)):
            raise ValueError("its quote is not closed")
        if setting.least and value < parse(setting.least):
            raise ValueError(f"the nearest valid value is the minimum, {setting.least}")
        if setting.most and value > parse(setting.most):
            raise ValueError(f"the nearest valid value is the maximum, {setting.most}")
    except (ValueError, OverflowError) as error:
        raise StartupError(f"Bad value {text!r} for {origin}: {error}.") from None
    return value


def _from_variables(environment: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    for variable, text in environment.items():
        name = variable.removeprefix(PREFIX)
        if name == variable or variable == CONFIG_VARIABLE or name.startswith(_FOREIGN_NAMES):
            continue
        if name.lower() not in DEFINITIONS:
            meant = PREFIX + nearest(name, [*DEFINITIONS, "config"]).upper()
            raise StartupError(f"Unknown setting {variable}. Did you mean {meant}?")
        if unquote(text):
            yield name.lower(), text, variable


def _from_file(path: str) -> Iterator[tuple[str, str, str]]:
    if not path:
        return
    seen = set()
    for key, value in _read_toml(path).items():
        name = key.strip().lower().replace("-", "_")
        if isinstance(value, dict):
            raise StartupError(f"Unknown section [{key}] in {path}: settings go at the top level.")
        if name not in DEFINITIONS:
            meant = nearest(name, DEFINITIONS)
            raise StartupError(f"Unknown setting {key!r} in {path}. Did you mean {meant!r}?")
        if name in seen:
            raise StartupError(f"The setting {name!r} is given twice in {path}.")
        if DEFINITIONS[name].kind == "text" and not isinstance(value, str):
            raise StartupError(f"Bad value {value!r} for {key} in {path}: expected text in quotes.")
        seen.add(name)
        yield name, str(value), f"{key} in {path}"


def _read_toml(path: str) -> dict[str, Any]:
    import tomllib  # Most servers have no file, and every import stays in memory.

    try:
        with open(os.path.expanduser(path), "rb") as file:
            content = file.read()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if wide else "utf-8-sig")
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))
    except OSError as error:
        raise StartupError(f"Cannot read {CONFIG_VARIABLE}={path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise StartupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StartupError(
            f"{path} is not valid TOML: {error}. Each line is key = value. Sizes and durations "
            'need quotes, as in memory_budget = "256MiB", and true and false are in lower case.'
        ) from None


def nearest(name: str, candidates: Iterable[str]) -> str:
    from difflib import get_close_matches

    return get_close_matches(name.lower(), list(candidates), n=1, cutoff=0)[0]

"""Settings that do not stop a start, but are unlikely to be what was meant."""

import re
from collections.abc import Iterator, Mapping

from gcs.base.quantities import format_size
from gcs.base.system import memory_limit
from gcs.settings.definition import DEFINITIONS
from gcs.settings.loading import CONFIG_VARIABLE, PREFIX, Given, parse_setting, unquote
from gcs.settings.ray_config import SETTINGS

_NEAR_MISS = re.compile(r"(?:ray_)?(?:(?:lean_?)?gcs_?(?:server_?)?|(?=memory_budget))(.+)")
_RAYS_VARIABLES = {f"RAY_{setting.name}" for setting in SETTINGS}


def find_mistakes(environment: Mapping[str, str], given: Given) -> Iterator[str]:
    """One line each, with the remedy."""
    for variable in sorted(environment.keys() - _RAYS_VARIABLES):
        match = _NEAR_MISS.fullmatch(variable.strip().lower().replace("-", "_"))
        if match and not variable.startswith(PREFIX) and match[1] in (*DEFINITIONS, "config"):
            rays = (each for each in _RAYS_VARIABLES if each.lower() == variable.lower())
            meant = next(rays, PREFIX + match[1].upper())
            yield f"The variable {variable} is ignored. Did you mean {meant}?"
    texts = [given[name] for name in given if DEFINITIONS[name].kind == "text"]
    for text, origin in [*texts, (environment.get(CONFIG_VARIABLE, ""), CONFIG_VARIABLE)]:
        if unquote(text) != text.strip():
            yield f"{origin} has literal quotes, and is read as {unquote(text)!r}. Remove them."
    if budget := given.get("memory_budget"):
        yield from filter(None, [excess_of_budget(parse_setting("memory_budget", *budget))])


def excess_of_budget(budget: int) -> str | None:
    if budget <= (limit := memory_limit()):
        return None
    return (
        f"A MEMORY_BUDGET of {format_size(budget)} is more than the {format_size(limit)} that this "
        "machine or container has, so the kernel would kill the server before it refuses any work. "
        "Choose a smaller one."
    )

"""Sizes, durations, counts and switches, as people type them."""

import re
from collections.abc import Iterable

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

_SIZE_UNITS = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
_SIZE_UNITS |= {
    word + ending: _SIZE_UNITS[unit]
    for word, unit in zip(
        ("", "kilo", "mega", "giga", "tera", "kibi", "mebi", "gibi", "tebi"),
        ("b", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "tib"),
        strict=True,
    )
    for ending in ("byte", "bytes")
}
_DURATION_UNITS = {
    name: seconds
    for names, seconds in (
        ("ms msec millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 7 * 86400),
    )
    for name in names.split()
}
_SWITCHES = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_AMOUNT = r"(\d+(?:_\d+)*(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*"


def parse_size(text: str) -> int:
    """Bytes. As in Kubernetes, `M` and `MB` are powers of 1000, `Mi` and `MiB` of 1024."""
    match = re.fullmatch(_AMOUNT, text.strip().lower())
    if not match or match[2] not in _SIZE_UNITS:
        raise ValueError("expected a size such as 256MiB or 1.5 GB" + _hint(text, _SIZE_UNITS))
    if _SIZE_UNITS[match[2]] == 1 and float(match[1]) % 1:
        raise ValueError(f"a fraction needs a unit, such as {match[1]} GiB")
    return int(float(match[1]) * _SIZE_UNITS[match[2]])


def parse_duration(text: str) -> float:
    """Seconds. A bare number is seconds, and parts add up, as in `1h 30m`."""
    text = text.strip().lower()
    parts = re.findall(_AMOUNT, text) if len(text) < 40 else []
    if len(parts) == 1 and not parts[0][1]:
        parts = [(parts[0][0], "s")]
    leftover = re.sub(_AMOUNT, "", text)
    if not parts or leftover or any(unit not in _DURATION_UNITS for _, unit in parts):
        raise ValueError(
            "expected a duration such as 30s, 10m or 7d" + _hint(text, _DURATION_UNITS)
        )
    return sum(float(amount) * _DURATION_UNITS[unit] for amount, unit in parts)


def parse_count(text: str) -> int:
    text = text.strip()
    if not re.fullmatch(r"\d+|\d{1,3}([,_]\d{3})+", text):
        raise ValueError("expected a whole number such as 64")
    return int(re.sub("[,_]", "", text))


def parse_switch(text: str) -> bool:
    word = text.strip().lower()
    if word not in _SWITCHES:
        raise ValueError("expected true or false" + _hint(word, _SWITCHES))
    return _SWITCHES[word]


def _hint(text: str, words: Iterable[str]) -> str:
    """Names the nearest of `words`, if a slip in the last word is all that is wrong."""
    from difflib import get_close_matches  # Every import stays in the server's memory.

    match = re.fullmatch(r"[\d.]*\s*([a-z]+)", text.strip().lower())
    close = get_close_matches(match[1], list(words), n=1) if match else []
    if not match or not close or close[0] == match[1]:
        return ""
    return f"; the nearest to {match[1]!r} is {close[0]!r}"


def format_size(size: float) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if abs(size) >= unit:
            return f"{size / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{size:.0f} B"

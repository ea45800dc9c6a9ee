"""What a release would need of us, and what it changed."""

from collections.abc import Iterator
from dataclasses import fields

from compat import schemas
from compat.ray_package import RayFacts
from gcs.releases.profiles import Profile
from gcs.settings.ray_config import SETTINGS
from gcs.settings.ray_flags import RayFlags


def conflicts(ray: RayFacts, profile: Profile) -> list[str]:
    """Each of these breaks a cluster that is served with this profile."""
    unknown_flags = ray.flags - {flag.name for flag in fields(RayFlags)}
    return [
        *schemas.conflicts(schemas.our_types(profile), schemas.types_in(ray.schemas)),
        *(f"Ray passes --{flag}, which we refuse" for flag in sorted(unknown_flags)),
    ]


def changes(old: RayFacts, new: RayFacts, profile: Profile) -> dict[str, list[str]]:
    """By subject. Messages that we do not declare are left out."""
    old_types, new_types = schemas.types_in(old.schemas), schemas.types_in(new.schemas)
    old_methods, new_methods = schemas.methods_in(old.schemas), schemas.methods_in(new.schemas)
    read_by_us = {setting.name for setting in SETTINGS}
    return {
        "Methods": list(_added_and_removed(old_methods, new_methods)),
        "Messages": list(schemas.changes(old_types, new_types, schemas.our_types(profile))),
        "Flags": list(_added_and_removed(old.flags, new.flags)),
        "Settings": [
            f"{line} (we read it)" if line[2:] in read_by_us else line
            for line in _added_and_removed(old.settings, new.settings)
        ],
    }


def _added_and_removed(old: set[str], new: set[str]) -> Iterator[str]:
    return (f"{'+' if name in new else '-'} {name}" for name in sorted(old ^ new))

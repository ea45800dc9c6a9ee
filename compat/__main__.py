import subprocess
import sys
from pathlib import Path

import click

from compat import report
from compat.ray_package import RayFacts, fetch, read
from gcs.releases import profiles

_CACHE = Path(sys.prefix, "ray-wheels")
_NEWEST = profiles.PROFILES[profiles.series_of(profiles.NEWEST_VERSION)]


@click.command()
@click.argument("versions", metavar="VERSION...", nargs=-1, required=True)
@click.option(
    "--since",
    metavar="VERSION",
    default=profiles.NEWEST_VERSION,
    show_default=True,
    help="List the changes since this release.",
)
@click.option("--conflicts-only", is_flag=True, help="List no changes.")
def main(versions: tuple[str, ...], since: str, conflicts_only: bool) -> None:
    """Compare Ray releases, such as 2.62.0, with our profiles. Exits with 1 on a conflict.

    A release that has no profile is compared with the newest.
    """
    has_conflicts = False
    for ray in map(_facts, versions):
        profile = profiles.find_profile(ray.version) or _NEWEST
        conflicts = report.conflicts(ray, profile)
        has_conflicts |= bool(conflicts)
        series = ", ".join(profile.series)
        _show(f"Conflicts of Ray {ray.version} with the profile of {series}", conflicts)
        if not conflicts_only:
            old = _facts(since)
            for subject, lines in report.changes(old, ray, profile).items():
                _show(f"{subject} that differ from {old.version}", lines)
    sys.exit(has_conflicts)


def _facts(text: str) -> RayFacts:
    version = text.strip().lower().removeprefix("v")
    try:
        return read(fetch(f"{version}.0" if version.count(".") == 1 else version, _CACHE))
    except subprocess.CalledProcessError:
        raise click.ClickException(f"pip found no wheel of Ray {version}.") from None


def _show(title: str, lines: list[str]) -> None:
    click.echo(f"{title}:" + ("".join(f"\n  {line}" for line in lines) or " none"))


main(prog_name="python -m compat")

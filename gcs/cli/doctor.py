"""`gcs doctor`: check, before a head starts, what would make its start fail."""

import base64
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import urlsplit

import click

from gcs.cli.discovery import rays_folder
from gcs.cli.remote import json_option, print_json, printable
from gcs.cli.users_ray import find_ray, ray_dir_option
from gcs.releases import profiles
from gcs.server.preflight import Finding, check_start
from gcs.settings.ray_flags import RayFlags


@click.command("doctor")
@ray_dir_option
@click.option("--temp-dir", metavar="FOLDER", help="As for `ray start`.")
@click.option("--system-config", metavar="JSON", default="{}", help="As for `ray start`.")
@click.option("--redis-username", default="", help="As for `ray start`.")
@click.option(
    "--redis-password", default="", envvar="REDIS_PASSWORD", help="Default: REDIS_PASSWORD."
)
@json_option
def command(
    ray_dir: str | None,
    temp_dir: str | None,
    system_config: str,
    redis_username: str,
    redis_password: str,
    as_json: bool,
) -> None:
    """Check that a head would start here.

    It looks at your Ray, the settings, the token, the store's folder and Redis. Run it with the
    variables that `ray start --head` will have. It exits with 1 if it finds a problem.
    """
    flags = RayFlags(
        session_dir=os.path.abspath(temp_dir or rays_folder(os.environ)),
        config_list=base64.b64encode(os.fsencode(system_config)).decode(),
        redis_username=redis_username,
        redis_password=redis_password,
    )
    findings = list(_examine(ray_dir, flags))
    problems = sum(finding.level == "problem" for finding in findings)
    if as_json:
        print_json({"problems": problems, "findings": [each._asdict() for each in findings]})
    else:
        for subject, level, text in findings:
            click.echo(f"{level:<8} {subject}: {printable(text)}")
    sys.exit(1 if problems else 0)


def _examine(ray_dir: str | None, flags: RayFlags) -> Iterator[Finding]:
    version = profiles.NEWEST_VERSION  # For the other checks, if there is no Ray that we serve.
    try:
        package = find_ray(ray_dir, prefer_users=True)
        if not profiles.find_profile(package.version):
            raise click.ClickException(profiles.unsupported_message(package.version))
        version = package.version
        yield Finding("Ray", "ok", f"{version} in {package.directory} is supported.")
    except click.ClickException as error:
        yield Finding("Ray", "problem", error.message)
    try:
        flags = _with_redis(flags, os.environ.get("RAY_REDIS_ADDRESS", ""))
    except ValueError:
        text = (
            "RAY_REDIS_ADDRESS is not an address. Write HOST:PORT, or rediss://HOST:PORT for TLS."
        )
        yield Finding("Redis", "problem", text)
    yield from check_start(version, flags, os.environ)


def _with_redis(flags: RayFlags, addresses: str) -> RayFlags:
    """As Ray's launcher reads the variable: it uses the first of a list."""
    if not (first := addresses.split(",")[0].strip()):
        return flags
    url = urlsplit(first if "://" in first else f"redis://{first}")
    if url.scheme not in ("redis", "rediss") or not url.hostname or not url.port:
        raise ValueError(first)
    return replace(
        flags,
        redis_address=url.hostname,
        redis_port=url.port,
        redis_enable_ssl=url.scheme == "rediss",
    )

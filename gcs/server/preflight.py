"""What would make a start fail, found without starting. The checks are those of the start."""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from gcs.base.errors import StartupError
from gcs.base.quantities import format_size
from gcs.settings.definition import Settings
from gcs.settings.loading import load_settings, read_given, resolve
from gcs.settings.mistakes import find_mistakes
from gcs.settings.ray_config import RayConfig, load_ray_config
from gcs.settings.ray_flags import RayFlags
from gcs.storage import opening, schema
from gcs.storage.folder import FILE_NAME, check_folder
from gcs.storage.redis.fence import Fence
from gcs.storage.redis.layout import Layout
from gcs.storage.redis.link import FAILURES, Link
from gcs.storage.redis.loading import require_usable
from gcs.transport import security


class Finding(NamedTuple):
    subject: str
    level: Literal["ok", "warning", "problem"]
    text: str
    """One line. Unless all is well, it has the remedy."""


def check_start(
    ray_version: str, flags: RayFlags, environment: Mapping[str, str]
) -> Iterator[Finding]:
    """`flags.session_dir` is the folder in which Ray will make its session's."""
    settings = ray = None
    try:
        settings = resolve(given := read_given(environment))
        yield Finding("settings", "ok", f"The budget is {format_size(settings.memory_budget)}.")
        for mistake in find_mistakes(environment, given):
            yield Finding("settings", "warning", mistake)
    except StartupError as error:
        yield Finding("settings", "problem", str(error))
    try:
        ray = load_ray_config(flags.config_list, environment, ray_version)
        yield Finding("Ray's settings", "ok", "None asks for what lean-gcs does not do.")
    except StartupError as error:
        yield Finding("Ray's settings", "problem", str(error))
    # So that one mistake does not hide the others.
    settings, ray = settings or load_settings({}), ray or load_ray_config("", {}, ray_version)
    yield _run("token", lambda: _check_token(ray, environment))
    if ray.USE_TLS:
        yield _run("TLS", lambda: _check_tls(ray))
    yield _run("store", lambda: _check_store(flags, settings, ray))
    if flags.redis_address:
        yield _check_redis(flags, ray)


def _run(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except StartupError as error:
        return Finding(subject, "problem", str(error))


def _check_token(ray: RayConfig, environment: Mapping[str, str]) -> str:
    if not security.load_token(ray, environment):
        return "Authentication is off."
    if ray.reviews_tokens:
        from gcs.transport.kubernetes import ApiServer

        ApiServer(ray, environment)
    return "Authentication is on, and there is a token."


def _check_tls(ray: RayConfig) -> str:
    security.load_tls(security.read_tls_files(ray))
    return "The key and the certificates can be read."


def _check_store(flags: RayFlags, settings: Settings, ray: RayConfig) -> str:
    new_session = replace(flags, session_dir=os.path.join(flags.session_dir, "session_..."))
    check_folder(folder := opening.choose_folder(new_session, settings, ray))
    path = os.path.join(folder, FILE_NAME)
    if flags.redis_address or not os.path.exists(path) or not os.path.getsize(path):
        return f"It will be in {folder}."
    try:
        session = schema.inspect(path, ray.version).decode(errors="replace")
    except sqlite3.Error as error:
        raise schema.explain_failure(path, error) from None
    if session.startswith("session_") and not opening.is_durable(ray):
        raise StartupError(f"The store {path} belongs to {session}. {opening.way_to_resume(ray)}")
    return f"{path} can be resumed."


def _check_redis(flags: RayFlags, ray: RayConfig) -> Finding:
    try:
        layout = Layout(ray.external_storage_namespace)
        link = Link(flags, ray, layout.probe)
    except StartupError as error:
        return Finding("Redis", "problem", str(error))
    with contextlib.closing(link):
        try:
            link.connect()
        except FAILURES as error:
            text = (
                f"Cannot use Redis at {link.address}: {link.describe(error)}. Check its address, "
                "the password, and the commands that this user may run."
            )
            return Finding("Redis", "problem", text)
        try:
            require_usable(link, layout, Fence(link, layout.mark).peek(), ray.version)
        except FAILURES as error:
            text = f"Cannot use Redis at {link.address}: {link.describe(error)}."
            return Finding("Redis", "problem", text)
    if link.missing_commands:
        text = (
            f"This user may not run {', '.join(link.missing_commands)}, so Redis cannot refuse the "
            "late writes of a replaced head. Grant +@transaction."
        )
        return Finding("Redis", "warning", text)
    return Finding("Redis", "ok", f"{link.address} takes every command that is needed.")

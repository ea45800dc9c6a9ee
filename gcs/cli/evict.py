"""`gcs evict`: end what a job holds."""

from collections.abc import Iterator

import click

from gcs.base.json_types import Json
from gcs.base.quantities import format_size
from gcs.cli import display
from gcs.cli.memory_words import describe_job
from gcs.cli.remote import Remote, address_option, json_option, print_json

REMOVAL_TIMEOUT_SECONDS = 3600
yes_option = click.option("--yes", is_flag=True, help="Do it. Otherwise only say what would go.")


@click.command("evict")
@click.argument("job", metavar="JOB_ID")
@click.option("--detached", is_flag=True, help="End its detached actors and groups too.")
@yes_option
@address_option
@json_option
def command(job: str, detached: bool, yes: bool, address: str | None, as_json: bool) -> None:
    """End a job's actors and groups, and delete what it has stored."""
    arguments = {"job": job, "detached": detached, "apply": yes}
    show_removal(
        Remote(address).ask("Evict", timeout=REMOVAL_TIMEOUT_SECONDS, **arguments), as_json
    )


def show_removal(answer: Json, as_json: bool) -> None:
    if as_json:
        print_json(answer)
    else:
        display.show(*map(display.text, _lines(answer)))


def _lines(answer: Json) -> Iterator[str]:
    if job := answer.get("job"):
        yield f"Job {job}: {describe_job(answer['driver']) or 'its record has expired'}"
    parts = [f"{answer[name]:,} {name[:-1]}(s)" for name in ("actors", "groups") if name in answer]
    if "kv_entries" in answer:
        parts.append(f"{answer['kv_entries']:,} KV entries of {format_size(answer['kv_bytes'])}")
    yield f"{'Removed' if answer['is_applied'] else 'This would remove'} {', '.join(parts)}."
    for namespace, size in answer.get("kv_bytes_by_namespace", {}).items():
        yield f"  {format_size(size)} in the KV namespace {namespace!r}"
    if answer.get("detached_actors_kept") or answer.get("detached_groups_kept"):
        yield (
            f"{answer['detached_actors_kept']:,} actor(s) and {answer['detached_groups_kept']:,} "
            "group(s) stay, as detached or used by those. --detached takes them too."
        )
    if guests := answer.get("actors_of_other_jobs"):
        yield f"{guests:,} actor(s) of other jobs are in these groups, and end with them."
    if kept := answer.get("kv_entries_kept"):
        yield f"{kept:,} KV entries stay: packages in use, or what Ray or live actors need."
    if answer.get("is_running"):
        yield (
            "Its driver goes on running, and can start more. End it, or first run "
            f"`gcs quota set --job {job} --actors 0 --groups 0 --bytes 0`."
        )
    if not answer["is_applied"]:
        yield "Nothing was changed. Add --yes to do it."

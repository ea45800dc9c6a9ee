"""Command-line options that the job and the comparison share."""

from pathlib import Path

import click
from pydantic import ValidationError

from benchmarks.results import Results
from benchmarks.scenarios import SCENARIOS

scenarios = click.argument(
    "scenarios", nargs=-1, type=click.Choice(list(SCENARIOS)), metavar="[SCENARIOS]..."
)
scale = click.option(
    "--scale",
    type=click.FloatRange(0, 1000, min_open=True),
    default=1.0,
    metavar="FACTOR",
    help="Multiply each scenario's counts.",
)
repeat = click.option(
    "--repeat",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Run everything this many times, and report medians.",
)
output = click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write; by default a new folder in bench-results/.",
)


def load_results(path: str) -> Results:
    try:
        return Results.load(Path(path))
    except OSError as error:
        raise click.BadParameter(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValidationError, UnicodeDecodeError):
        raise click.BadParameter(f"{path} does not hold benchmark results") from None

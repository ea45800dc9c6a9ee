"""Results on the terminal."""

from rich import box, table
from rich.console import Console

from benchmarks.report import tables
from benchmarks.results import Results

_WIDTH = 160  # Wider than any table, so that no figure is cut short to fit.


def show(results: Results, baseline: Results | None) -> None:
    for scenario in results.scenarios:
        for detail in tables.details(results, baseline, scenario):
            show_table(detail)
    show_table(tables.summary(results))
    if ratios := tables.ratios(results):
        show_table(ratios)
    for problem in tables.problems(results):
        print(f"\n{problem}")


def show_table(source: tables.Table) -> None:
    shown = table.Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(source.headings):
        shown.add_column(heading, justify="left" if index < source.text_columns else "right")
    for row in source.rows:
        shown.add_row(*row)
    print(f"\n{source.title}" if source.title else "")
    Console(width=_WIDTH, markup=False, highlight=False, emoji=False).print(shown)

"""Writes the table of metrics.md from their definitions. Run it with `make docs`."""

from pathlib import Path

from gcs.diagnostics.metrics import reference

PAGE = Path(__file__).with_name("metrics.md")
_HEAD = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"


def relist(page: str) -> str:
    rows = (
        f"| `{name}` | {kind} | {', '.join(f'`{each}`' for each in labels)} | {text} |\n"
        for name, kind, labels, text in reference()
    )
    return page.partition(_HEAD)[0] + _HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(relist(PAGE.read_text()))

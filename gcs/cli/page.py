"""The parts of a page of charts: inline SVG, with no script and nothing to fetch."""

import math
import time
from collections.abc import Iterable, Sequence
from html import escape

from gcs.base.quantities import format_size
from gcs.cli.remote import printable

_COLORS = ("#2563eb", "#ea580c", "#059669", "#9333ea", "#db2777", "#ca8a04")
BASELINE, _OTHERS, UNEXPLAINED = "#cbd5e1", "#64748b", "#fca5a5"
_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 520, 230, 62, 28, 10, 24
_STYLE = """
body { font: 14px/1.45 system-ui, sans-serif; color: #0f172a; background: #fff;
       max-width: 1100px; margin: 20px auto; padding: 0 20px }
h1 { font-size: 20px; margin: 0 0 8px } h2 { font-size: 15px; margin: 18px 0 6px }
h1 small, h2 small { font-weight: 400; color: #475569 }
.charts { display: grid; gap: 0 28px;
          grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr)) }
svg { width: 100% } svg text { font-size: 11px; fill: #475569 }
table { border-collapse: collapse } .wide { width: 100% }
th, td { text-align: left; vertical-align: top; padding: 2px 14px 2px 0 }
td { overflow-wrap: anywhere } .wide tr { border-bottom: 1px solid #e2e8f0 }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
ul { list-style: none; margin: 4px 0 0; padding: 0; columns: 2; font-size: 13px }
li i { display: inline-block; width: 10px; height: 10px; margin-right: 6px }
"""

Layer = tuple[str, str, list[int]]
"""A name, a colour, and a size for each moment."""


def page(title: str, subject: str, summary: Iterable[tuple[str, str]], body: str) -> str:
    facts = "".join(f"<tr><th>{name}<td>{escaped(line)}" for name, line in summary)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}, {escaped(subject)}</title><style>{_STYLE}</style>
<h1>{title} <small>{escaped(subject)}</small></h1>
<table>{facts}</table>
{body}
</html>
"""


def largest_layers(series: dict[str, list[int]]) -> list[Layer]:
    ranked = sorted(series.items(), key=lambda item: -max(item[1]))
    layers = [(name, color, sizes) for (name, sizes), color in zip(ranked, _COLORS, strict=False)]
    if others := [sizes for _, sizes in ranked[len(_COLORS) :]]:
        layers.append(("others", _OTHERS, list(map(sum, zip(*others, strict=True)))))
    return layers


def chart(title: str, times: list[int], layers: list[Layer]) -> str:
    highest = max(map(sum, zip(*(sizes for _, _, sizes in layers), strict=True)), default=0)
    step = 2 ** math.ceil(math.log2(max(highest, 1024) / 6))
    ceiling = step * (highest // step + 1)
    span = max(1, times[-1] - times[0])
    inner_width = _WIDTH - _LEFT - _RIGHT

    def y_of(size: int) -> str:
        return f"{_HEIGHT - _BOTTOM - (_HEIGHT - _BOTTOM - _TOP) * size / ceiling:.1f}"

    def outline(sizes: list[int]) -> list[str]:
        return [
            f"{_LEFT + inner_width * (moment - times[0]) / span:.1f},{y_of(size)}"
            for moment, size in zip(times, sizes, strict=True)
        ]

    shapes = [
        f'<path d="M{_LEFT} {y_of(size)}h{inner_width}" stroke="#e2e8f0"/>'
        f'<text x="{_LEFT - 6}" y="{y_of(size)}" dy="4" text-anchor="end">'
        f"{format_size(size)}</text>"
        for size in range(0, ceiling + 1, step)
    ]
    for quarter in range(5):
        clock = time.strftime("%H:%M:%S", time.localtime((times[0] + span * quarter / 4) / 1000))
        x = _LEFT + inner_width * quarter / 4
        shapes.append(f'<text x="{x}" y="{_HEIGHT - 6}" text-anchor="middle">{clock}</text>')
    floor, legend = [0] * len(times), []
    for name, color, sizes in layers:
        roof = [below + size for below, size in zip(floor, sizes, strict=True)]
        points = " ".join(outline(roof) + outline(floor)[::-1])
        label = f"{escaped(name)}: {format_size(sizes[-1])}"
        shapes.append(f'<polygon points="{points}" fill="{color}"><title>{label}</title></polygon>')
        legend.append(f'<li><i style="background:{color}"></i>{label}')
        floor = roof
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">'
        f"{''.join(shapes)}</svg><ul>{''.join(legend)}</ul>"
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A heading that starts with `>` is of a column of figures."""
    kinds = [' class="figure"' * heading.startswith(">") for heading in headings]

    def line(tag: str, cells: Iterable[str]) -> str:
        return "<tr>" + "".join(
            f"<{tag}{kind}>{escaped(cell)}" for kind, cell in zip(kinds, cells, strict=True)
        )

    head = line("th", (heading.removeprefix(">") for heading in headings))
    return f'<table class="wide">{head}{"".join(line("td", row) for row in rows)}</table>'


def escaped(content: str) -> str:
    return escape(printable(content))

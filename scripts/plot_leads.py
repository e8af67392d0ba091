#!/usr/bin/python3
"""Prints an SVG plot of the leads that ./dev bench --save has written."""

import argparse
import csv
import math
import statistics
from collections import defaultdict
from html import escape
from pathlib import Path

RESULTS = Path(__file__).resolve().parents[1] / "docs/leads.csv"
WIDTH, LEFT, RIGHT, TOP, PITCH, SPREAD = 760, 150, 120, 84, 40, 22
# The plot brings its own background, since a page's theme need not be the browser's.
STYLE = """<style>
svg { font: 13px sans-serif }
.page { fill: #fff } text, .mean { fill: #1f2328 } .note { fill: #59636e }
.grid { stroke: #d8dee4 } .level { stroke: #59636e }
.ahead { fill: #0072b2 } .behind { fill: #d55e00 } circle { fill-opacity: 0.7 }
@media (prefers-color-scheme: dark) {
  .page { fill: #0d1117 } text, .mean { fill: #e6edf3 } .note { fill: #9198a1 }
  .grid { stroke: #30363d } .level { stroke: #9198a1 }
  .ahead { fill: #56b4e9 } .behind { fill: #f0883e }
}
</style>"""
TITLE = "RailMPI's lead: the fastest other library's time over RailMPI's"
LEGEND = "A dot is one case, and a bar the geometric mean. Right of 1, RailMPI is faster."


class Axis:
    """Logarithmic, between the powers of two that enclose the leads and 1."""

    def __init__(self, leads: list[float]) -> None:
        self._low = min(-1, math.floor(math.log2(min(leads))))
        self._high = max(1, math.ceil(math.log2(max(leads))))

    def ticks(self) -> list[float]:
        return [2.0**power for power in range(self._low, self._high + 1)]

    def place(self, lead: float) -> float:
        share = (math.log2(lead) - self._low) / (self._high - self._low)
        return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)


def label(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def figures(y: float, mean: str, worst: str, more: str = "") -> list[str]:
    return [label(WIDTH - 62, y, mean, "end", more), label(WIDTH - 14, y, worst, "end", more)]


def strip(axis: Axis, y: float, family: str, leads: list[float]) -> list[str]:
    parts = [label(LEFT - 12, y + 4, family, "end")]
    for index, lead in enumerate(leads):
        # Steps of the golden ratio spread any number of dots evenly.
        offset = ((index * 0.618 + 0.5) % 1 - 0.5) * SPREAD
        side = "ahead" if lead >= 1 else "behind"
        centre = f'cx="{axis.place(lead)}" cy="{y + offset:.1f}"'
        parts.append(f'<circle {centre} r="3" class="{side}"/>')
    mean = statistics.geometric_mean(leads)
    bar = f'x="{axis.place(mean) - 1.5:.1f}" y="{y - 16:g}" width="3" height="32"'
    parts.append(f'<rect {bar} class="mean"/>')
    return [*parts, *figures(y + 4, f"{mean:.2f}", f"{min(leads):.2f}")]


def plot(families: dict[str, list[float]]) -> str:
    axis = Axis([lead for leads in families.values() for lead in leads])
    bottom, note = TOP + PITCH * len(families), ' class="note"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 12}">',
        STYLE,
        '<rect width="100%" height="100%" class="page"/>',
        label(WIDTH / 2, 24, TITLE, "middle", ' font-weight="bold"'),
        label(WIDTH / 2, 44, LEGEND, "middle", note),
        *figures(TOP - 8, "mean", "worst", note),
    ]
    for tick in axis.ticks():
        kind = "level" if tick == 1 else "grid"
        parts.append(f'<path d="M{axis.place(tick)} {TOP}V{bottom}" class="{kind}"/>')
        text = f"{tick:.0f}" if tick >= 1 else f"1/{1 / tick:.0f}"
        parts.append(label(axis.place(tick), TOP - 8, text, "middle", note))
    for index, (family, leads) in enumerate(families.items()):
        parts += strip(axis, TOP + PITCH * (index + 0.5), family, leads)
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=argparse.FileType(), default=str(RESULTS),
                        help="default: docs/leads.csv")
    families = defaultdict(list)
    try:
        for row in csv.DictReader(parser.parse_args().results):
            families[row["family"]].append(float(row["lead"]))
        print(plot(families))
    except (KeyError, TypeError, ValueError):
        parser.error("the file does not hold rows as ./dev bench --save writes them")


if __name__ == "__main__":
    main()

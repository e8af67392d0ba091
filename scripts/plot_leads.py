#!/usr/bin/python3
"""Prints docs/leads.svg, from the table of leads in docs/performance.md."""

import math
import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
ROW = re.compile(r"^\| `(\w+/[\w-]+)` \|.*\| ([\d.]+) \|$", re.MULTILINE)
TICKS = 0.5, 1, 2, 5, 10, 20, 50
WIDTH, LEFT, RIGHT, TOP, PITCH = 720, 160, 60, 56, 20


def place(lead: float) -> float:
    share = math.log(lead / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'


def bar(y: int, name: str, lead: float) -> list[str]:
    start, end = sorted((place(1), place(lead)))
    colour = "#0072b2" if lead >= 1 else "#d55e00"
    return [
        label(LEFT - 8, y + 11, name, "end"),
        f'<rect x="{start}" y="{y}" width="{end - start:.1f}" height="14" fill="{colour}"/>',
        label(end + 6, y + 11, f"{lead:g}"),
    ]


def plot(rows: list[tuple[str, str]]) -> str:
    bottom = TOP + PITCH * len(rows)
    title = "The fastest other library's time over RailMPI's, on a logarithmic scale."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 8}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        label(WIDTH / 2, 20, title, "middle"),
    ]
    for tick in TICKS:
        parts.append(f'<path d="M{place(tick)} {TOP - 6}V{bottom}" stroke="#ddd"/>')
        parts.append(label(place(tick), TOP - 12, f"{tick:g}", "middle"))
    for index, (name, lead) in enumerate(rows):
        parts += bar(TOP + PITCH * index, name, float(lead))
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(plot(ROW.findall(PAGE.read_text())))

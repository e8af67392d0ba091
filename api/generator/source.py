"""What the two tables share: comments, continued lines and errors that give the place."""

from pathlib import Path
from typing import NamedTuple


class TableError(Exception):
    """A mistake in a table."""


class Line(NamedTuple):
    place: str
    text: str

    def error(self, message: str) -> TableError:
        return TableError(f"{self.place}: {message}")


def read_lines(path: Path) -> list[Line]:
    """Drops comments and blank lines, and joins an indented line to the one before."""
    lines: list[Line] = []
    for number, raw in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
        text = raw.partition("#")[0].strip()
        if text and raw[0].isspace() and lines:
            lines[-1] = Line(lines[-1].place, f"{lines[-1].text} {text}")
        elif text:
            lines.append(Line(f"{path}:{number}", text))
    return lines

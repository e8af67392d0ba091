"""Writes a man page."""

import re
from pathlib import Path

from manuals.usage import Row, Usage


def page_name(usage: Usage) -> str:
    return "-".join(usage.words)


def variables(settings_page: Path) -> list[Row]:
    """The settings, from the page that a test holds equal to their table."""
    cells = r"^\| `(--[\w-]+).*?` \| `(RAILMPI_\w+)` \| `?(.*?)`? \| (.*) \|$"
    return [
        Row(variable, f"{text} The flag is {flag}." + (default and f" The default is {default}."))
        for flag, variable, default, text in re.findall(cells, settings_page.read_text(), re.M)
    ]


def _escape(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def page(usage: Usage, version: str, see_also: list[str]) -> str:
    name = page_name(usage)
    summary = re.split(r"[.:](?: |$)", usage.prose[0])[0]
    lines = [f'.TH {name.upper()} 1 "" "RailMPI {version}"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{name} \- {summary[0].lower()}{summary[1:]}"]
    lines += [".SH SYNOPSIS", _escape(usage.synopsis), ".SH DESCRIPTION"]
    lines += map(_escape, usage.prose)
    for title, rows in usage.sections.items():
        lines.append(f".SH {title.upper()}")
        for row in rows:
            lines += [".TP", rf"\fB{_escape(row.term)}\fR", _escape(row.help)]
    lines += [".SH SEE ALSO", ", ".join(f"{other}(1)" for other in see_also if other != name)]
    lines += [".PP", "The manual is in share/doc/railmpi under the installation's prefix."]
    return "\n".join(lines) + "\n"

"""Reads the text of --help."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HELP_COLUMN = 30


@dataclass
class Row:
    term: str
    help: str

    @property
    def flags(self) -> list[str]:
        return re.findall(r"(?:^|,\s?)(-[\w-]+)", self.term)

    @property
    def value_names(self) -> list[str]:
        return [word for word in self.term.split() if not word.startswith("-") and word != "..."]


@dataclass
class Usage:
    words: tuple[str, ...]
    synopsis: str = ""
    prose: list[str] = field(default_factory=list)
    sections: dict[str, list[Row]] = field(default_factory=dict)
    subcommands: list["Usage"] = field(default_factory=list)

    @property
    def options(self) -> list[Row]:
        return [row for rows in self.sections.values() for row in rows if row.flags]

    def with_subcommands(self) -> list["Usage"]:
        return [self, *(each for child in self.subcommands for each in child.with_subcommands())]


def parse(words: tuple[str, ...], text: str) -> Usage:
    usage = Usage(words)
    rows: list[Row] = []
    for line in filter(str.strip, text.splitlines()):
        if line.startswith("Usage: "):
            usage.synopsis = line.removeprefix("Usage: ")
        elif line.startswith(" " * HELP_COLUMN):
            rows[-1].help = f"{rows[-1].help} {line.strip()}".strip()
        elif line.startswith(" "):
            rows.append(_row(line))
        elif line.endswith(":"):
            rows = usage.sections.setdefault(line.removesuffix(":"), [])
        else:
            usage.prose.append(line)
    return usage


def _row(line: str) -> Row:
    term, _, text = line.strip().partition("  ")
    # A term that all but fills its column has one space after it, and then a sentence.
    if not text and re.fullmatch(r" [A-Z].* .*\.", line[HELP_COLUMN - 1:]):
        term, text = line[:HELP_COLUMN], line[HELP_COLUMN:]
    return Row(term.strip(), text.strip())


def of_program(program: Path, *subcommand: str) -> Usage:
    # The builder's own settings have no say.
    environment = {"RAILMPI_SYSTEM_CONFIG": "/dev/null", "XDG_CONFIG_HOME": str(program.parent)}
    text = subprocess.check_output([program, *subcommand, "--help"], text=True, env=environment)
    usage = parse((program.name, *subcommand), text)
    for row in usage.sections.get("Subcommands", []):
        usage.subcommands.append(of_program(program, *subcommand, row.term))
    return usage


def of_script(script: Path) -> Usage:
    """From the comment with which it begins."""
    comment = script.read_text().split("\nset ")[0].splitlines()[1:]
    return parse((script.name,), "\n".join(line[2:] for line in comment))

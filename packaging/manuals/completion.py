"""Writes the bash completion."""

import shlex
from pathlib import Path

from manuals.usage import Row, Usage


def _values(row: Row) -> str:
    """How many words follow the flag, and compgen's option for them."""
    names = row.value_names
    choices = names[0] if len(names) == 1 else ""
    if "|" in choices:
        return f"1 -W {choices.replace('|', ' ')}"
    action = {"FILE": "-A file", "DIR": "-A directory", "COMMAND": "-A command"}.get(choices, "-W ")
    return f"{len(names)} {action}"


def script(programs: list[Usage]) -> str:
    words: dict[str, str] = {}
    values: dict[str, str] = {}
    for usage in (each for program in programs for each in program.with_subcommands()):
        command = " ".join(usage.words)
        flags = [flag for row in usage.options for flag in row.flags]
        words[command] = " ".join(flags + [child.words[-1] for child in usage.subcommands])
        for row in usage.options:
            for flag in row.flags if row.value_names else []:
                values.setdefault(f"{command} {flag}", _values(row))

    def table(name: str, entries: dict[str, str]) -> str:
        rows = (f"  [{shlex.quote(key)}]={shlex.quote(text)}\n" for key, text in entries.items())
        return f"declare -gA {name}=(\n{''.join(rows)})\n"

    logic = Path(__file__).with_name("complete.sh").read_text()
    return table("_railmpi_words", words) + table("_railmpi_values", values) + logic

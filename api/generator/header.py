"""Writes mpi.h."""

import itertools
import textwrap

from .constants import Family
from .functions import Function


def mpi_h(
    template: str, abi: str, types: str, families: list[Family], functions: list[Function]
) -> str:
    sections = itertools.groupby(functions, key=lambda function: function.section)
    # What an ABI has after this line must follow the functions.
    types, _, macros = types.partition("@functions@\n")
    parts = {
        "title": f"the {abi} ABI",
        "types": types,
        "macros": macros,
        "constants": _objects(families) + "\n\n".join(map(_family, families)),
        "functions": "\n\n".join(_section(title, list(members)) for title, members in sections),
    }
    for name, text in parts.items():
        template = template.replace(f"@{name}@", text)
    return template


def _objects(families: list[Family]) -> str:
    """Each once, though several constants may name it."""
    symbols = dict.fromkeys(symbol for family in families for symbol in family.symbols.values())
    return "".join(f"extern char {symbol}[];\n" for symbol in symbols)


def _family(family: Family) -> str:
    lines = [f"/* {family.title} */"]
    if family.enum:
        members = ",\n".join(f"  {name} = {value}" for name, value in family.values.items())
        lines.append(f"typedef enum {family.enum} {{\n{members}\n}} {family.enum};")
    else:
        for name, value in family.values.items():
            if symbol := family.symbols.get(name):
                value = f"(({family.type})(void*){symbol})"
            elif family.type:
                value = f"(({family.type}){value})"
            elif value.startswith("-"):
                value = f"({value})"
            lines.append(f"#define {name} {value}")
    return "\n".join(lines)


def _section(title: str, functions: list[Function]) -> str:
    prototypes = (f.prototype(name) for f in functions for name in sorted(f.names()))
    return "\n".join([f"/* {title} */", *map(_declaration, prototypes)])


def _declaration(prototype: str) -> str:
    """Breaks lines only between parameters."""
    glued = prototype.replace(" ", "~").replace(",~", ", ")
    lines = textwrap.fill(f"{glued};", 100, subsequent_indent="    ", break_long_words=False)
    return lines.replace("~", " ")

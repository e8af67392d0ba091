"""Writes the generated files of one ABI."""

import argparse
import sys
from pathlib import Path

from . import constants, entries, functions, header
from .source import TableError

TABLES = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("abi", help="a column of constants.txt")
    parser.add_argument("--types", type=Path, required=True, help="the ABI's own typedefs")
    parser.add_argument("--header", type=Path, required=True, help="where to write mpi.h")
    parser.add_argument("--sources", type=Path, required=True, help="the folder for the rest")
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder of the tables")
    options = parser.parse_args()

    try:
        families = constants.read(options.tables / "constants.txt", options.abi)
        table = functions.read(options.tables / "functions.txt", options.abi)
    except TableError as error:
        sys.exit(str(error))
    template = (options.tables / "mpi.h.in").read_text(encoding="utf-8")
    types = options.types.read_text(encoding="utf-8")
    files = {
        options.header: header.mpi_h(template, options.abi, types, families, table),
        options.sources / "constants.hpp": entries.constants_hpp(families),
        options.sources / "entries.cpp": entries.entries_cpp(table),
        options.sources / "exports.map": entries.exports_map(families, table),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


main()

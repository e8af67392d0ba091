"""Writes the generated files of one ABI."""

import argparse
import sys
from pathlib import Path

from . import constants, entries, fortran, functions, header
from .source import TableError

TABLES = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="generator", description=__doc__)
    parser.add_argument("abi", help="a column of constants.txt")
    parser.add_argument("--types", type=Path, required=True, help="the ABI's own typedefs")
    parser.add_argument("--header", type=Path, required=True, help="where to write mpi.h")
    parser.add_argument("--sources", type=Path, required=True, help="the folder for the rest")
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder of the tables")
    parser.add_argument("--fortran", type=Path, help="where to write the modules' source")
    options = parser.parse_args()

    try:
        families = constants.read(options.tables / "constants.txt", options.abi)
        chapters = functions.read(options.tables, options.abi)
    except TableError as error:
        sys.exit(str(error))
    table = [function for chapter in chapters.values() for function in chapter]
    template = (options.tables / "mpi.h.in").read_text(encoding="utf-8")
    types = options.types.read_text(encoding="utf-8")
    mpi_h = header.mpi_h(template, options.abi, types, families, table)
    files = {
        options.header: mpi_h,
        options.sources / "constants.hpp": entries.constants_hpp(families),
        options.sources / "exports.map": entries.exports_map(mpi_h),
    }
    if options.fortran:
        bindings = fortran.bindings(table, options.abi)
        files[options.sources / "fortran.cpp"] = fortran.entries_cpp(
            bindings, families, options.abi
        )
        templates = options.tables / "fortran"
        mpif_h = fortran.mpif_h(templates, families, options.abi)
        guard = (templates / "integer8.in").read_text(encoding="utf-8")
        files[options.header.with_name("mpif.h")] = mpif_h
        files[options.header.parent / "integer8/mpif.h"] = mpif_h + guard
        files[options.fortran] = fortran.modules(templates, families, bindings, options.abi)
    for name, chapter in chapters.items():
        files[options.sources / f"{name}_entries.cpp"] = entries.entries_cpp(name, chapter)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        # An unchanged file keeps its date, so that what depends on it is not built again.
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


main()

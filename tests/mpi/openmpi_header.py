"""Debian's Open MPI has MPI 3.1, so the tests of later calls need declarations beside its mpi.h."""

import re
from pathlib import Path

from support.paths import BUILD
from support.process import Word, run

# A macro or an object, or a declaration that may take several lines. Each has its name in a group.
_DECLARATION = re.compile(
    r"^#define (MPI_\w+) .*|^extern char (\w+)\[\];|^typedef (?:struct )?\w+\*? (\w+);"
    r"|^typedef enum (\w+) \{[^;]*;|^(?:typedef )?\w+ (MPI_\w+)\([^;]*;",
    re.MULTILINE,
)


def flags_for_newer_calls(folder: Path) -> tuple[Word, ...]:
    """Whatever Open MPI's header has is still taken from it."""
    theirs = run(["mpicc.openmpi", "-E", "-dD", "-x", "c", "-"], input="#include <mpi.h>").stdout
    known = set(re.findall(r"\w+", theirs))
    ours = (BUILD / "include/openmpi/mpi.h").read_text(encoding="utf-8")
    added = [m[0] for m in _DECLARATION.finditer(ours) if m[m.lastindex or 0] not in known]
    header = folder / "newer_calls.h"
    header.write_text("\n".join(["#include <mpi.h>", *added, ""]), encoding="utf-8")
    return "-include", header, BUILD / "lib/libmpi.so.40"

"""Our two headers, against the ones that MPICH 5 ships."""

import re
from pathlib import Path

import pytest

from support.needs import unavailable
from support.paths import MPICH5
from support.process import run

pytestmark = pytest.mark.slow

STANDARD_FUNCTIONS = 664
REMOVED_FUNCTIONS = 10


def preprocessed(header: Path, *options: str) -> str:
    if not header.exists():
        unavailable(f"{header} is missing: ./dev test installs it where micromamba is on PATH")
    return run(["cc", "-E", "-P", *options, f"-I{header.parent}", header]).stdout


def prototypes(header: Path) -> dict[str, str]:
    found = re.finditer(r"^(?!typedef)\w+ +(P?MPI_\w+) *\([^;]*;", preprocessed(header), re.M)
    return {match[1]: match[0] for match in found}


def constants(header: Path) -> set[str]:
    text = preprocessed(header, "-dD")
    macros = set(re.findall(r"^#define (MPI_\w+) \S", text, re.M))
    macros -= set(re.findall(r"^#undef (\w+)", text, re.M))
    return macros | set(re.findall(r"^ *(MPI_\w+) *=", text, re.M))


def check_redeclared(header: Path, declarations: list[str], *options: str) -> None:
    """C refuses a second declaration whose type differs."""
    source = "\n".join(declarations)
    run(["cc", "-fsyntax-only", *options, "-include", header, "-x", "c", "-"], input=source)


@pytest.fixture
def standard(build):
    return build / "include/mpi.h", MPICH5 / "include/mpi_abi.h"


def test_standard_abi_has_every_function_and_type(standard):
    ours, theirs = standard
    declared, wanted = prototypes(ours), prototypes(theirs)
    assert set(wanted) - set(declared) == set()
    functions = [name for name in declared if not re.search("^PMPI|_c2f|_f2c|_f08|_f2f", name)]
    assert len(functions) == STANDARD_FUNCTIONS + REMOVED_FUNCTIONS
    typedefs = re.findall(r"^typedef [^{;]*\bMPI_[^{;]*;", preprocessed(theirs), re.M)
    assert len(typedefs) > 40
    check_redeclared(ours, [*typedefs, *wanted.values()])


def test_standard_abi_has_every_constant(standard, tmp_path):
    names = sorted(constants(standard[1]))
    assert len(names) > 350
    lines = "\n".join(f'printf("{name} %ld\\n", (long){name});' for name in names)
    source = f"#include <stdio.h>\nint main(void) {{ {lines} }}"

    def values(header):
        run(["cc", "-include", header, "-x", "c", "-", "-o", tmp_path / "values"], input=source)
        return run([tmp_path / "values"]).stdout.splitlines()

    ours, theirs = map(values, standard)
    assert ours == theirs


def test_mpich_abi_has_every_function(build):
    ours = build / "include/mpich/mpi.h"
    wanted = prototypes(MPICH5 / "include/mpi.h")
    wanted = {name: text for name, text in wanted.items() if "f08" not in name}
    assert len(wanted) > 1300
    assert set(wanted) - set(prototypes(ours)) == set()
    # MPICH never made the inputs of the calls that MPI 3.0 removed const.
    check_redeclared(ours, list(wanted.values()), "-Dconst=", "-DRAILMPI_LIBRARY")

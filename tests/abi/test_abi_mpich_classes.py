"""MPICH's C++ classes, against the real libraries."""

import re
import sys
from pathlib import Path

import pytest

from support.needs import installed, unavailable
from support.paths import INTEL_MPI, MPICH5
from support.process import run

HERE = Path(__file__).parent
THEIRS = [
    pytest.param(None, id="debian"),
    pytest.param(MPICH5, id="mpich5", marks=pytest.mark.slow),
    pytest.param(INTEL_MPI, id="intel", marks=pytest.mark.slow),
]


def library_in(environment):
    if environment is None:
        return installed("lib/*/libmpichcxx.so.12", "libmpich-dev")
    if not environment.exists():
        unavailable(f"{environment} is missing: ./dev test --all installs it with micromamba")
    return environment / "lib/libmpicxx.so.12"


def symbols(library):
    """The address, size and kind of each, but for those that a program would have inline."""
    listing = run(["nm", "-DS", "--defined-only", library]).stdout
    rows = re.findall(r"^(\w+) (\w+) ([^W]) (_Z(?:NK?|T[VIS]N)3MPI\w+)$", listing, re.M)
    return {name: (int(address, 16), int(size, 16), kind) for address, size, kind, name in rows}


def vtables(library):
    listing = run(["readelf", "-rW", library]).stdout
    rows = re.findall(r"^(\w+) +\w+ R_\w+ +\w+ (_Z\w+) \+", listing, re.M)
    names = run(["c++filt"], input="\n".join(name for _, name in rows)).stdout
    # Intel MPI's offsets have another type of the same size.
    names = names.replace("long long", "long").splitlines()
    slots = {int(at, 16): name for (at, _), name in zip(rows, names)}
    return {
        name: [slots.get(at) for at in range(address, address + size, 8)]
        for name, (address, size, _) in symbols(library).items()
        if name.startswith("_ZTV")
    }


@pytest.mark.parametrize("environment", THEIRS)
def test_we_have_their_symbols_and_vtables(build, environment):
    theirs, ours = library_in(environment), build / "lib/libmpicxx.so.12"

    def sizes(library):
        return {(name, kind != "T" and size) for name, (_, size, kind) in symbols(library).items()}

    assert len(sizes(theirs)) > 300 and sizes(theirs) - sizes(ours) == set()
    wanted, found = vtables(theirs), vtables(ours)
    assert len(wanted) >= 6
    for name, slots in wanted.items():
        # A library may hide its inline methods, and compilers omit or merge destructors.
        known = [i for i, slot in enumerate(slots) if slot and "~" not in slot]
        assert [found[name][i] for i in known] == [slots[i] for i in known]


def test_the_constants_have_their_values(build):
    theirs = library_in(None)
    wanted = {name: size for name, (_, size, kind) in symbols(theirs).items() if kind in "RDB"}
    # An object's handle follows its vtable.
    places = [f"{name}:{8 if size == 16 else 0}" for name, size in wanted.items() if name[2] == "N"]
    script = (
        "import ctypes as c, sys; library = c.CDLL(sys.argv[1])\n"
        "for name, at in (each.split(':') for each in sys.argv[2:]):\n"
        "  print(name, (c.c_int * 3).in_dll(library, name)[int(at) // 4])"
    )

    def values(library):
        lines = run([sys.executable, "-c", script, library, *places]).stdout.splitlines()
        # Debian's has no such datatype.
        return [line for line in lines if "INTEGER16" not in line]

    assert len(places) > 200 and values(build / "lib/libmpicxx.so.12") == values(theirs)


@pytest.mark.parametrize("level", ["-O0", pytest.param("-O2", marks=pytest.mark.slow)])
def test_a_program_does_what_it_does_on_mpich(mpiexec, compile_mpi, tmp_path, level):
    program = compile_mpi(HERE / "mpich_classes.cpp", "mpich", [level])
    wanted = run([program], cwd=tmp_path, env={"UCX_TLS": "self"}).stdout
    job = mpiexec("-n", 1, program, cwd=tmp_path)
    assert wanted.count("\n") > 25 and (job.stdout, job.stderr) == (wanted, "")

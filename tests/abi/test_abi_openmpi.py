"""What only Open MPI's ABI has: handles that are addresses, and the C++ classes."""

import re
from pathlib import Path

import pytest

from support.process import run

HERE = Path(__file__).parent


def object_sizes(library):
    rows = re.findall(r"^\w+ (\w+) [BD] (ompi_\w+)$", run(["nm", "-DS", library]).stdout, re.M)
    return {name: int(size, 16) for size, name in rows}


def test_each_object_of_their_header_has_their_size(build):
    header = run(["mpicc.openmpi", "-E", "-x", "c", "-"], input="#include <mpi.h>").stdout
    names = re.findall(r"extern struct ompi_predefined_\w+ (\w+);", header)
    theirs = object_sizes(run(["cc", "-print-file-name=libmpi.so.40"]).stdout.strip())
    ours = object_sizes(build / "lib/libmpi.so.40")
    # No macro of the header leads to these.
    wanted = set(names) & set(theirs) - {"ompi_mpi_c_complex", "ompi_mpi_ldblcplex"}
    assert len(wanted) > 90
    assert {name: ours.get(name) for name in wanted} == {name: theirs[name] for name in wanted}


def test_handles_have_the_numbers_of_their_mpif_h(mpiexec, compile_mpi, tmp_path):
    header = run(["mpicc.openmpi", "-E", "-dD", "-x", "c", "-"], input="#include <mpi.h>").stdout
    types = dict(re.findall(r"#define (\w+) OMPI_PREDEFINED_GLOBAL\( ?MPI_(\w+),", header))
    folder = Path(run(["mpicc.openmpi", "--showme:incdirs"]).stdout.split()[0])
    numbers = dict(re.findall(r"\((\w+)=(\d+)\)", (folder / "mpif-handles.h").read_text()))
    names = sorted(types.keys() & numbers.keys())
    calls = ((name, types[name].replace("Datatype", "Type")) for name in names)
    lines = [f'printf("%d\\n", MPI_{t}_c2f(MPI_{t}_f2c(MPI_{t}_c2f({n}))));' for n, t in calls]
    source = tmp_path / "numbers.c"
    source.write_text(f"#include <mpi.h>\n#include <stdio.h>\nint main() {{{''.join(lines)}}}")
    printed = mpiexec("-n", 1, compile_mpi(source, "openmpi")).stdout.split()
    assert len(names) > 90 and printed == [numbers[name] for name in names]


@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-pic", "-no-pie"], ["-fPIC"]])
def test_a_wrong_handle_is_refused_and_not_followed(mpiexec, compile_mpi, flags):
    assert mpiexec("-n", 1, compile_mpi(HERE / "wrong_handles.c", "openmpi", flags)).stderr == ""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_classes(mpiexec, compile_mpi, level):
    job = mpiexec("-n", 2, compile_mpi(HERE / "openmpi_classes.cpp", "openmpi", [level]))
    assert job.stderr == ""
    assert job.stdout.splitlines() == [
        "sum 40, size 16, freed 1",
        "deleted tag of 1",
        "handled 1 of 1",
        "caught 1",
    ]


def test_their_own_split_types(mpiexec, compile_mpi, tmp_path):
    source = tmp_path / "split.c"
    source.write_text(
        "#include <mpi.h>\n#include <stdio.h>\n"
        "int main() { MPI_Comm host; int size; MPI_Init(0, 0);\n"
        "MPI_Comm_split_type(MPI_COMM_WORLD, OMPI_COMM_TYPE_HOST, 0, MPI_INFO_NULL, &host);\n"
        'MPI_Comm_size(host, &size); printf("%d", size); return MPI_Finalize(); }\n'
    )
    assert mpiexec("-n", 3, compile_mpi(source, "openmpi")).stdout.count("3") == 3

"""The libraries and the header, as linkers, loaders and programs see them."""

import re
import sys
from pathlib import Path

import pytest

from support.process import run

HERE = Path(__file__).parent
LIBRARIES = {"standard": "libmpi_abi.so.1", "mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"}
each_abi = pytest.mark.parametrize("abi", LIBRARIES)


def header_of(build, abi):
    return build / ("include/mpi.h" if abi == "standard" else f"include/{abi}/mpi.h")


@each_abi
def test_exports_are_what_the_header_declares(build, abi):
    symbols = run(["nm", "-D", "--defined-only", build / "lib" / LIBRARIES[abi]]).stdout
    exported = {name: kind for _, kind, name in map(str.split, symbols.splitlines())}
    declared = re.findall(r"^(?!typedef)\w+ (\w+)\(", header_of(build, abi).read_text(), re.M)
    variables = re.findall(r"^extern \w.* (\w+)\S*;", header_of(build, abi).read_text(), re.M)
    for name in set(variables):
        assert exported.pop(name) in "BDR"
    # An alias is weak, so that a profiler can replace it.
    aliases = re.compile(r"MPI.*|PMPIX_(?!Threadcomm)\w+_init")
    assert exported == {
        name: "W" if aliases.fullmatch(name) and name != "MPIR_Dup_fn" else "T" for name in declared
    }
    assert "PMPI_Send_c" in exported
    assert "MPI_Type_extent" in exported
    assert ("MPIR_Dup_fn" in exported) == (abi == "mpich")


@each_abi
def test_library_has_its_soname_and_follows_the_programs_rpath(build, abi):
    dynamic = run(["readelf", "-d", build / "lib" / LIBRARIES[abi]]).stdout
    assert f"Library soname: [{LIBRARIES[abi]}]" in dynamic
    assert "(RUNPATH)" not in dynamic


@pytest.mark.parametrize(
    "names", [("libmpi_abi.so.0", "libmpi_abi.so.1"), ("libmpich.so.12", "libmpi.so.12")]
)
def test_two_names_load_one_library(build, names):
    script = "import ctypes, sys; print(len({ctypes.CDLL(path)._handle for path in sys.argv[1:]}))"
    paths = [build / "lib" / name for name in names]
    assert run([sys.executable, "-c", script, *paths]).stdout == "1\n"


@each_abi
@pytest.mark.parametrize("standard", ["c89", "c17", "c++98", "c++20"])
def test_header_compiles_cleanly(build, abi, standard):
    language = "c++" if "+" in standard else "c"
    flags = [f"-std={standard}", "-pedantic-errors", "-Wall", "-Wextra", "-Wundef", "-fsyntax-only"]
    flags.append("-Wredundant-decls")
    source = "#include <mpi.h>\n#include <mpi.h>\nMPI_Comm comm = MPI_COMM_WORLD;\n"
    source += "size_t* from_no_other_header = NULL;\n"
    command = build / "bin/mpicc", f"-mpi-abi={abi}", *flags, "-x", language, "-"
    assert run(command, input=source).stderr == ""


@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
def test_constants_are_those_of_their_header(build, tmp_path, abi):
    ours = header_of(build, abi)
    theirs = run([f"mpicc.{abi}", "-E", "-dD", "-x", "c", "-"], input="#include <mpi.h>").stdout
    names = set(re.findall(r"^(?:#define| ) (MPI_[A-Z0-9_]+) ", ours.read_text(), re.M))
    names &= set(re.findall(r"\w+", theirs))
    # These depend on their version or on how it was configured, or are addresses.
    names -= {"MPI_VERSION", "MPI_SUBVERSION", "MPI_INTEGER16"}
    # Open MPI's header refuses what MPI 3.0 removed.
    if abi == "openmpi":
        names -= {f"MPI_COMBINER_{each}_INTEGER" for each in ("HVECTOR", "HINDEXED", "STRUCT")}
    names -= set(re.findall(r"^extern \w.* (\w+);", ours.read_text(), re.M))
    names -= set(re.findall(r"^#define (\w+) .*(?:ompi_|OMPI_C_)", ours.read_text(), re.M))
    lines = [f'printf("{n} %ld\\n", (long){n});' for n in sorted(names) if "DUP_FN" not in n]
    source = "#include <mpi.h>\n#include <stdio.h>\nint main(void) {" + "\n".join(lines) + "}"

    def values(*compiler):
        run([*compiler, "-x", "c", "-", "-o", tmp_path / "values"], input=source)
        return run([tmp_path / "values"]).stdout.splitlines()

    assert len(lines) > 180
    assert values("cc", f"-I{ours.parent}") == values(f"mpicc.{abi}")


@each_abi
def test_profiler_sees_the_programs_calls_and_no_others(mpiexec, compile_mpi, abi):
    job = mpiexec("-n", 2, compile_mpi(HERE / "profiler.c", abi=abi))
    assert job.stdout == "sends 1, allreduces 1, sum 2\n" * 2


def test_every_function_refuses_each_wrong_argument(mpiexec, build, tmp_path):
    arguments = build / "lib/libmpi_abi.so.1", header_of(build, "standard"), tmp_path / "file"
    job = mpiexec("-n", 1, sys.executable, HERE / "bad_arguments.py", *arguments)
    *mistakes, calls = job.stdout.splitlines()
    assert mistakes == []
    assert int(calls.split()[0]) > 2500


@each_abi
def test_mpi1_names(mpiexec, compile_mpi, abi):
    program = compile_mpi(HERE / "mpi1_names.c", flags=[f"-mpi-abi={abi}", "-Wall", "-Werror"])
    assert mpiexec("-n", 1, program).stderr == ""


def test_mpi1_names_of_a_program_built_with_mpich(mpiexec, compile_mpi):
    assert mpiexec("-n", 1, compile_mpi(HERE / "mpi1_names.c", "mpich")).stderr == ""


# The patterns are what MPI.jl, mpi4py and PETSc look for.
@pytest.mark.parametrize(
    "abi, pattern",
    [
        ("standard", r"RailMPI \d"),
        ("mpich", r"MPICH Version:\s+\d+\.\d+\.\d+\n.*RailMPI \d"),
        ("openmpi", r"Open MPI v5\.0\.\d+ .*RailMPI \d.*v4\.1"),
    ],
)
def test_the_version_text_tells_the_abi_and_names_railmpi(build, abi, pattern):
    script = (
        "import ctypes as c, sys; text = c.create_string_buffer(8192);"
        "c.CDLL(sys.argv[1]).MPI_Get_library_version(text, c.byref(c.c_int()));"
        "print(text.value.decode())"
    )
    text = run([sys.executable, "-c", script, build / "lib" / LIBRARIES[abi]]).stdout
    assert re.match(pattern, text)


@each_abi
def test_no_kind_of_gpu_is_supported(build, abi):
    script = (
        "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]);"
        "print(*(library[f'MPIX_Query_{kind}_support']() for kind in sys.argv[2:]))"
    )
    library = build / "lib" / LIBRARIES[abi]
    assert run([sys.executable, "-c", script, library, "cuda", "hip", "rocm", "ze"]).stdout == (
        "0 0 0 0\n"
    )


@each_abi
def test_cxx_program_starts(mpiexec, compile_mpi, tmp_path, abi):
    source = tmp_path / "hello.cpp"
    source.write_text(
        "#include <mpi.h>\n#include <cstdio>\n"
        "int main() { char text[MPI_MAX_LIBRARY_VERSION_STRING]; int length; MPI_Init(0, 0);\n"
        "MPI_Get_library_version(text, &length); std::puts(text); return MPI_Finalize(); }\n"
    )
    program = compile_mpi(source, abi=abi, flags=["-Wl,--no-as-needed"])
    assert "RailMPI " in mpiexec("-n", 1, program).stdout


@each_abi
@pytest.mark.parametrize(
    "mistake, status, line",
    [
        ("rank", 1, r"rank 1 .*MPI_Send: dest is 9, but .* 0 to 1 \(MPI_ERR_RANK\)"),
        ("abort", 7, r"rank 1 .*MPI_Abort"),
        ("early", 1, r"MPI_Barrier: MPI_Init has not been called \(MPI_ERR_OTHER\)"),
        ("late", 1, r"rank 1 .*MPI_Barrier: MPI_Finalize has already been called"),
    ],
)
def test_fatal_error_is_named(mpiexec, compile_mpi, abi, mistake, status, line):
    job = mpiexec("-n", 2, compile_mpi(HERE / "fatal.c", abi=abi), mistake, check=False)
    assert job.returncode == status
    assert re.search(line, job.stderr.splitlines()[0])

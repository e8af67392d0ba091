"""The compiler wrappers, and the names that -l finds."""

import os
import re
import shlex
import sys

import pytest

from support.needs import installed
from support.process import run

SONAMES = {"standard": "libmpi_abi.so.1", "mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"}
each_abi = pytest.mark.parametrize("abi", SONAMES)
SIZE = """#include <mpi.h>
#include <stdio.h>
int main(void) {
  int size;
  MPI_Init(0, 0);
  MPI_Comm_size(MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)), &size);
  printf("%d\\n", size);
  return MPI_Finalize();
}
"""


@pytest.fixture
def wrap(build, tmp_path):
    """wrap(command, **variables) runs one of our wrappers, in a folder that has size.c."""
    (tmp_path / "size.c").write_text(SIZE)

    def wrap(command, check=True, **variables):
        name, *arguments = shlex.split(command)
        return run([build / "bin" / name, *arguments], env=variables, cwd=tmp_path, check=check)

    return wrap


def mpi_needed_by(program):
    return re.findall(r"NEEDED.*\[(.*mpi.*)\]", run(["readelf", "-d", program]).stdout)


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_show_prints_a_command_and_runs_nothing(build):
    shown = run([build / "bin/mpicc", "-show", "-DNAME=a $b", "absent.c"]).stdout
    assert run(["sh", "-c", f"printf '%s\\n' {shown}"]).stdout.splitlines()[:4] == [
        "cc",
        f"-I{build.resolve()}/include",
        "-DNAME=a $b",
        "absent.c",
    ]
    assert shlex.split(shown)[-1] == "-lmpi_abi"


def test_link_flags_appear_only_when_linking(build):
    assert "-lmpi_abi" in run([build / "bin/mpicxx", "-show"]).stdout
    assert "-lmpi_abi" not in run([build / "bin/mpicxx", "-show", "-c", "a.cpp"]).stdout
    assert "version" in run([build / "bin/mpicc", "-v"]).stderr


@pytest.mark.parametrize("inputs", ["-Wl,--as-needed,size.o", "-Xlinker size.o"])
def test_the_only_input_may_go_straight_to_the_linker(wrap, tmp_path, inputs):
    wrap("mpicc -c size.c")
    wrap(f"mpicc {inputs}")
    assert mpi_needed_by(tmp_path / "a.out") == ["libmpi_abi.so.1"]


def test_a_variable_names_the_compiler(build):
    shown = run([build / "bin/mpicxx", "-show"], env={"RAILMPI_CXX": "ccache clang++"}).stdout
    assert shown.startswith("ccache clang++ -I")


def test_the_queries_of_both_families_are_answered(build):
    def answer(query):
        return run([build / "bin/mpicc", query]).stdout.strip()

    assert answer("--showme:incdirs") == f"{build}/include"
    assert answer("--showme:libdirs") == f"{build}/lib"
    assert answer("--showme:libs") == "mpi_abi"
    assert answer("--showme:command") == "cc"
    assert answer("--showme:version").startswith("mpicc: RailMPI ")
    assert answer("-compile_info") == f"cc -I{build}/include"
    assert answer("-link-info") == answer("-show")
    assert answer("-show-compile-info") == answer("--showme:compile") == f"-I{build}/include"
    assert answer("-show-link-info") == answer("--showme:link")
    assert "-mpi-abi=ABI" in answer("-help")


@pytest.mark.parametrize(
    "wrapper, variables, options",
    [
        ("mpicc", "RAILMPI_CC OMPI_CC OMPI_MPICC MPICH_CC I_MPI_CC", "-cc"),
        ("mpiCC", "RAILMPI_CXX OMPI_CXX MPICH_CXX I_MPI_CXX", "-cxx -CC"),
        ("mpifort", "RAILMPI_FC OMPI_FC MPICH_FC I_MPI_FC I_MPI_F90", "-fc -f90"),
        ("mpif90", "OMPI_FC OMPI_F90 MPICH_F90 MPICH_FC I_MPI_F90", "-fc -f90"),
        ("mpif77", "OMPI_FC OMPI_F77 MPICH_F77 I_MPI_F77", "-fc -f77"),
        ("mpiicc", "I_MPI_CC", "-cc"),
    ],
)
def test_each_family_can_name_the_compiler(wrap, tmp_path, wrapper, variables, options):
    compiler = write_script(tmp_path / "my $tools" / "compiler", "echo ran")
    for variable in variables.split():
        assert wrap(f"{wrapper} -c a", **{variable: compiler}).stdout == "ran\n"
    for option in options.split():
        result = wrap(f"{wrapper} -c a {option}='{compiler}'", **{variables.split()[0]: "false"})
        assert (result.stdout, result.stderr) == ("ran\n", "")


def test_a_name_or_the_closer_variable_decides(wrap):
    def compiler(wrapper, **variables):
        return wrap(f"{wrapper} --showme:command", **variables).stdout.strip()

    names = "mpigcc mpigxx mpiicc mpiicpc mpiifort mpiicx mpiicpx mpiifx mpifc".split()
    assert list(map(compiler, names)) == "gcc g++ icc icpc ifort icx icpx ifx gfortran".split()
    assert compiler("mpiifx", I_MPI_F90="ifort") == "ifx"
    assert compiler("mpif77", MPICH_FC="new", MPICH_F77="old") == "old"
    assert compiler("mpif90", MPICH_FC="new", MPICH_F77="old") == "new"


def test_variables_that_disagree_are_told(wrap):
    assert wrap("mpicc -show", OMPI_CC="gcc", MPICH_CC="gcc").stderr == ""
    told = wrap("mpicc -show", OMPI_CC="gcc", MPICH_CC="clang").stderr
    assert "using MPICH_CC=clang, and not OMPI_CC=gcc" in told


@pytest.mark.parametrize(
    "version, lenient",
    [("GNU Fortran (GCC) 8.5.0", False), ("GNU Fortran (GCC) 14.2.1", True), ("flang 21.1", False)],
)
def test_only_a_gfortran_that_needs_it_gets_the_flag(wrap, tmp_path, version, lenient):
    compiler = write_script(tmp_path / "fc", f"echo '{version}'")
    assert ("-fallow-argument-mismatch" in wrap("mpif90 -show", OMPI_FC=compiler).stdout) == lenient


def test_flags_come_from_variables(wrap):
    flags = dict(OMPI_CPPFLAGS="-DA", OMPI_CFLAGS="-DB -DC", I_MPI_CFLAGS="-DD")
    flags |= dict(OMPI_CXXFLAGS="-DX", OMPI_LDFLAGS="-s", OMPI_LIBS="-lm")
    assert wrap("mpicc -show -c a.c", **flags).stdout.endswith("include -DA -DB -DC -DD -c a.c\n")
    assert wrap("mpicc -show a.o", **flags).stdout.endswith(" -s -lmpi_abi -lm\n")
    assert "rpath" not in wrap("mpicc -show -norpath").stdout
    assert "-lmpi" not in wrap("mpicc -show -nativelinking").stdout
    assert "-lmpi" in wrap("mpicc -show a.o -Xlinker -E -o -c").stdout


def test_a_profile_surrounds_the_library(wrap, tmp_path):
    text = '\ufeffPROFILE_PRELIB="-lbefore"\r\nPROFILE_POSTLIB=-lafter\r\nPROFILE_INCPATHS=-I/p\r\n'
    (tmp_path / "tool.conf").write_bytes(text.encode())
    for result in wrap("mpicc -show -profile=tool"), wrap("mpifort -show", MPIFORT_PROFILE="tool"):
        assert re.search(r" -I/p .* -lbefore .*-lmpi_abi -lafter$", result.stdout)


@pytest.mark.parametrize("inner", ["{ours}", "env {ours}", "mpicc.openmpi", "mpicc.mpich"])
def test_the_compiler_may_be_a_wrapper(wrap, build, tmp_path, inner):
    compiler = inner.format(ours=build / "bin/mpicc")
    wrap("mpicc -mpi-abi=openmpi size.c", OMPI_CC=compiler, MPICH_CC=compiler)
    assert mpi_needed_by(tmp_path / "a.out") == ["libmpi.so.40"]


def test_a_compiler_that_is_this_wrapper_is_refused(wrap, build, tmp_path):
    (tmp_path / "cc").symlink_to(build / "bin/mpicc")
    result = wrap("mpicc size.c", check=False, PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert result.returncode == 1 and "'cc' calls this wrapper again" in result.stderr


@pytest.mark.parametrize(
    "option",
    "-static -static-mpi -static_mpi -ilp64 -config=icc -trace -check_mpi -link_mpi=dbg -cxx=g++ "
    "-cc= -profile=absent --showme:all -mpi-abi=lam -mpi-abi=mpich-4".split(),
)
def test_what_cannot_be_obeyed_is_refused(wrap, tmp_path, option):
    result = wrap(f"mpicc size.c {option}", check=False)
    assert result.returncode == 1 and not (tmp_path / "a.out").exists()
    assert result.stderr.startswith("mpicc: ") and option.split("=")[-1] in result.stderr


@each_abi
def test_old_names_link_to_the_headers_abi(wrap, mpiexec, tmp_path, abi):
    theirs = installed("lib/*/libmpich.so", "libmpich-dev").parent
    names = "-lmpi_cxx -lmpi_mpifh -lmpifort -lmpichcxx -lmpich -lmpi"
    wrap(f"mpicc size.c -L{theirs} -Wl,--no-as-needed {names}", RAILMPI_ABI=abi)
    assert [each for each in mpi_needed_by(tmp_path / "a.out") if "fort" not in each
            and "mpifh" not in each] == [SONAMES[abi]]
    assert mpiexec("-n", 2, tmp_path / "a.out", env={"RAILMPI_ABI": abi}).stderr == ""


@pytest.mark.parametrize("name", ["mpi", "mpich", "mpi_cxx", "mpi_mpifh"])
def test_a_plain_compiler_links_to_the_standard_abi(build, tmp_path, name):
    command = "cc", f"-I{build}/include", "-xc", "-", f"-L{build}/lib", f"-l{name}"
    run(command, input=SIZE, cwd=tmp_path)
    assert mpi_needed_by(tmp_path / "a.out") == ["libmpi_abi.so.1"]


@pytest.mark.parametrize("abi, library", [("mpich", "libmpich.so.12"), ("openmpi", "libmpi.so.40")])
def test_a_program_runs_on_the_mpi_whose_abi_it_has(wrap, tmp_path, abi, library):
    (tmp_path / SONAMES[abi]).symlink_to(installed(f"lib/*/{library}", f"lib{abi}-dev"))
    wrap(f"mpicc -mpi-abi={abi} -norpath size.c")
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_btl": "self", "UCX_TLS": "self"}
    result = run([tmp_path / "a.out"], env={"LD_LIBRARY_PATH": str(tmp_path), **alone})
    assert result.stdout == "1\n"


@pytest.mark.parametrize(
    "abi, macros, values",
    [
        ("mpich-4.0.2", "MPICH_NUMVERSION MPICH_VERSION", '40002300 "4.0.2"'),
        ("mpich", "MPICH_NUMVERSION MPICH_VERSION", '50002300 "5.0.2"'),
        ("openmpi-4.1.4", "OPEN_MPI OMPI_MAJOR_VERSION OMPI_RELEASE_VERSION", "1 4 4"),
        ("standard", "RAILMPI OPEN_MPI MPICH", "1 OPEN_MPI MPICH"),
    ],
)
def test_the_header_tells_its_family_and_release(wrap, tmp_path, abi, macros, values):
    (tmp_path / "ask.c").write_text(f"#include <mpi.h>\n{macros}\n")
    assert wrap(f"mpicc -mpi-abi={abi} -E -P ask.c").stdout.splitlines()[-1] == values


@each_abi
def test_within_a_rank_the_default_is_its_abi(wrap, mpiexec, build, abi):
    script = (
        "import ctypes, os, sys; ctypes.CDLL(sys.argv[1]);"
        "print(os.popen(sys.argv[2]).read(), end='')"
    )
    ask = f"{shlex.quote(str(build))}/bin/mpicc --showme:incdirs"
    orphan = f"(while kill -0 $$ 2>/dev/null && ! grep -q ') Z' /proc/$$/stat; do :; done; {ask}) &"
    commands = f"{ask}; {ask} -mpi-abi; {orphan}"
    job = mpiexec("-n", 1, sys.executable, "-c", script, SONAMES[abi], commands)
    wanted = wrap(f"mpicc -mpi-abi={abi} --showme:incdirs").stdout
    assert job.stdout == f"{wanted}{build}/include\n{wanted}"

"""Fortran programs, built with our mpifort and with those of MPICH and Open MPI."""

import re
from pathlib import Path

import pytest

from support.compiler import WRAPPERS
from support.process import run

HERE = Path(__file__).parent
each_abi = pytest.mark.parametrize("abi", ["standard", "mpich", "openmpi"])
LENIENT = ("-fallow-argument-mismatch", "-w")


def assert_silent(job):
    assert (job.stdout, job.stderr) == ("", "")


@each_abi
@pytest.mark.parametrize("flags", [("-DMPIF_H", *LENIENT), ()], ids=["mpif.h", "use-mpi"])
def test_classic(mpiexec, compile_mpi, tmp_path, abi, flags):
    assert_silent(mpiexec("-n", 3, compile_mpi(HERE / "classic.F90", abi, flags), cwd=tmp_path))


@pytest.mark.parametrize("abi, flags", [("standard", ["-DMPI_4"]), ("openmpi", [])])
def test_mpi_f08(mpiexec, compile_mpi, abi, flags):
    assert_silent(mpiexec("-n", 2, compile_mpi(HERE / "modern.F90", abi, flags)))


def test_mpichs_mpi_f08_is_refused_by_name(mpiexec, compile_mpi):
    job = mpiexec("-n", 1, compile_mpi(HERE / "modern.F90", "mpich"), check=False)
    assert job.returncode != 0 and re.search(r"(lacks|undefined symbol):.*f08", job.stderr, re.I)


@each_abi
def test_fortran_and_c_share_objects(mpiexec, compile_mpi, tmp_path, abi):
    run([WRAPPERS[abi].c, "-c", HERE / "mixed.c"], cwd=tmp_path)
    flags = [tmp_path / "mixed.o", *LENIENT] + ["-DMPI_1"] * (abi != "standard")
    assert_silent(mpiexec("-n", 1, compile_mpi(HERE / "mixed.F90", abi, flags)))


@each_abi
def test_fixed_form_spawns(mpiexec, compile_mpi, abi):
    job = mpiexec("-n", 1, compile_mpi(HERE / "family.f", abi))
    assert sorted(job.stdout.splitlines()) == ["0::", "1:a:", "2:b c:d"]


@pytest.mark.parametrize(
    "module, call, message",
    [
        ("mpi", "call MPI_Barrier(MPI_COMM_WORLD)", "Missing actual argument for argument .ierror"),
        ("mpi_f08", "call MPI_Barrier(MPI_INTEGER)", "no specific subroutine"),
    ],
)
def test_the_modules_catch_mistakes(build, module, call, message):
    command = [build / "bin/mpifort", "-fsyntax-only", "-ffree-form", "-x", "f95", "-"]
    result = run(command, input=f"use {module}\n{call}\nend\n", check=False)
    assert result.returncode != 0 and re.search(message, result.stderr)


@pytest.mark.parametrize(
    "theirs, ours",
    [("libmpi_mpifh.so.40", "libmpi_mpifh.so.40"), ("libmpichfort.so.12", "libmpifort.so.12")],
)
def test_we_have_each_procedure_of_their_mpif_h(build, theirs, ours):
    def procedures(library):
        return set(re.findall(r" [TW] (mpi_\w*[^_\W]_)$", run(["nm", "-D", library]).stdout, re.M))

    wanted = procedures(run(["cc", f"-print-file-name={theirs}"]).stdout.strip())
    wanted = {name for name in wanted if not re.search(r"f08|_sizeof_.*_r(8|9|1\d)_", name)}
    assert len(wanted) > 350
    assert wanted - procedures(build / "lib" / ours) == set()

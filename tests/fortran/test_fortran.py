"""Fortran programs, built with our mpifort and with those of MPICH and Open MPI."""

import re
import os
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
def test_each_plug_in_has_the_special_pointers(mpiexec, compile_mpi, tmp_path, abi):
    (tmp_path / "hide.map").write_text("{ global: work; local: *; };")
    forms = [["-DMPIF_H"], [], [f"-Wl,--version-script={tmp_path}/hide.map"]]
    forms += [["-DMPI_F08"]] * (abi != "mpich")
    plug_ins = [
        compile_mpi(HERE / "plug_in.F90", abi, ["-shared", "-fPIC", *LENIENT, *form])
        for form in forms
    ]
    names = [os.path.relpath(plug_in, tmp_path) for plug_in in plug_ins]
    assert_silent(mpiexec("-n", 2, compile_mpi(HERE / "host.c", abi), *names, cwd=tmp_path))


@each_abi
def test_handles_look_as_programs_expect(mpiexec, compile_mpi, tmp_path, abi):
    program = compile_mpi(HERE / "handles.F90", abi, [f"-D{abi.upper()}"])
    assert_silent(mpiexec("-n", 1, program, cwd=tmp_path))


@pytest.mark.parametrize("flag", ["-fdefault-real-8", "-fdefault-real-16", "-freal-4-real-8"])
def test_mpif_h_has_its_clock_where_reals_are_wider(mpiexec, compile_mpi, tmp_path, flag):
    source = tmp_path / "clock.f90"
    source.write_text(
        """include 'mpif.h'
           call MPI_Init(ierror)
           print *, kind(MPI_Wtime()), kind(PMPI_Wtick()), MPI_Wtick() > 0 .and. MPI_Wtick() < 1
           call MPI_Finalize(ierror)
           end"""
    )
    assert mpiexec("-n", 1, compile_mpi(source, flags=[flag])).stdout.split() == ["8", "8", "T"]


@pytest.mark.parametrize("interface", ["include 'mpif.h'", "use mpi"])
def test_wider_integers_are_refused(build, interface):
    command = [build / "bin/mpifort", "-fsyntax-only", "-ffree-form", "-x", "f95", "-"]
    source = f"{interface}\ncall MPI_Comm_rank(MPI_COMM_WORLD, irank, ierror)\nend\n"
    run(command, input=source)
    result = run([*command, "-fdefault-integer-8"], input=source, check=False)
    assert result.returncode != 0 and "passed INTEGER(8) to INTEGER(4)" in result.stderr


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

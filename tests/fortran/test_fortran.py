"""Fortran programs, built with our mpifort and with those of MPICH and Open MPI."""

import os
import re
from pathlib import Path

import pytest

from support.compiler import WRAPPERS
from support.needs import installed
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


@each_abi
def test_mpi_f08(mpiexec, compile_mpi, abi):
    flags = ["-DMPI_4"] * (abi != "openmpi")
    assert_silent(mpiexec("-n", 2, compile_mpi(HERE / "modern.F90", abi, flags)))


@pytest.mark.parametrize(
    "wrapper, flags",
    [
        ("standard", ["-O2"]),
        ("standard", ["-DUSE_MPI"]),
        ("standard", ["-mpi-abi=mpich"]),
        ("standard", ["-mpi-abi=openmpi", "-DOPENMPI"]),
        ("mpich", []),
    ],
    ids=["mpi_f08", "use-mpi", "ours-for-mpich", "ours-for-openmpi", "mpichs-own"],
)
def test_array_sections(mpiexec, compile_mpi, tmp_path, wrapper, flags):
    program = compile_mpi(HERE / "sections.F90", wrapper, flags)
    assert_silent(mpiexec("-n", 3, program, cwd=tmp_path))


@pytest.mark.parametrize("flags", [["-O2"], ["-DUSE_MPI"]], ids=["mpi_f08", "use-mpi"])
def test_unusual_buffers(mpiexec, compile_mpi, flags):
    assert_silent(mpiexec("-n", 1, compile_mpi(HERE / "buffers.F90", flags=flags)))


def test_programs_of_the_first_release_find_their_symbols(build):
    symbols = run(["nm", "-D", "--defined-only", build / "lib/librailmpi_fortran_abi.so.1"]).stdout
    wanted = "mpi_isend_f08_", "pmpi_get_address_", "__railmpi_shared_MOD_sizeof_real8"
    assert set(wanted) <= set(symbols.split())


def test_intels_descriptors(mpiexec, compile_mpi):
    program = compile_mpi(HERE / "intel_descriptors.c", flags=["-mpi-abi=mpich", "-lmpifort"])
    assert_silent(mpiexec("-n", 1, program))


def test_a_profiler_wraps_mpi_f08_as_the_standard_says(mpiexec, compile_mpi):
    job = mpiexec("-n", 2, compile_mpi(HERE / "profiled.f90"))
    assert sorted(job.stdout.split()) == ["3", "3", "5", "5"]


@pytest.mark.slow
def test_a_second_compiler_gets_its_own_modules(mpiexec, build, tmp_path):
    flang = installed("bin/flang-new-19", "flang-19")
    environment = {**os.environ, "XDG_DATA_HOME": str(tmp_path / "my data"), "OMPI_FC": str(flang)}

    def compiles(*arguments, check=True):
        command = [build / "bin/mpifort", *arguments]
        return run(command, cwd=tmp_path, env=environment, timeout=120, check=check).returncode == 0

    assert not compiles(HERE / "modern.F90", check=False)
    run([build / "bin/railmpi-modules", "--user", flang], env=environment, timeout=120)
    for ranks, source, *flags in (
        (2, "modern.F90", "-DMPI_4"),
        (3, "classic.F90"),
        (1, "sizes.f", "-mpi-abi=openmpi"),
        (3, "sections.F90"),
        (3, "sections.F90", "-DUSE_MPI", "-mpi-abi=mpich"),
        (2, "modern.F90", "-fc=gfortran"),
    ):
        for module in tmp_path.glob("*.mod"):
            module.unlink()
        assert compiles(HERE / source, *flags)
        job = mpiexec("-n", ranks, "./a.out", cwd=tmp_path)
        assert job.stdout.split() == "1 4 2 4 8 16".split() * (source == "sizes.f")


@pytest.mark.parametrize(
    "compiler, message",
    [([], "name a Fortran compiler"), (["false"], "gives no version"), (["ls"], "could not build")],
)
def test_modules_need_a_compiler(build, tmp_path, compiler, message):
    command = [build / "bin/railmpi-modules", "--user", *compiler]
    result = run(command, env={**os.environ, "XDG_DATA_HOME": str(tmp_path)}, check=False)
    assert result.returncode == 1 and message in result.stderr
    assert list(tmp_path.glob("railmpi/fortran/*")) == []


@pytest.mark.parametrize(
    "flags, sizes",
    [
        (["-std=f95", "-pedantic", "-Werror"], "1 4 2 4 8 16"),
        (["-std=legacy", "-ffree-form", "-mpi-abi=mpich"], "1 4 2 4 8 16"),
        (["-std=f2008", "-freal-4-real-8", "-mpi-abi=openmpi"], "1 4 2 8 8 16"),
        (["-freal-8-real-16"], "1 4 2 4 16 32"),
    ],
)
def test_mpif_h_has_sizeof(mpiexec, compile_mpi, flags, sizes):
    job = mpiexec("-n", 1, compile_mpi(HERE / "sizes.f", flags=flags))
    assert job.stdout.split() == sizes.split()


@each_abi
@pytest.mark.parametrize("flags", [[], ["-DMPI_F08"]], ids=["use-mpi", "mpi_f08"])
def test_c_takes_fortrans_statuses(mpiexec, compile_mpi, build, tmp_path, abi, flags):
    flags = [f"-mpi-abi={abi}", *flags]
    run([build / "bin/mpicc", *flags, "-c", HERE / "statuses.c"], cwd=tmp_path)
    program = compile_mpi(HERE / "statuses.F90", flags=[*flags, tmp_path / "statuses.o"])
    assert_silent(mpiexec("-n", 1, program))


@each_abi
def test_fortran_and_c_share_objects(mpiexec, compile_mpi, tmp_path, abi):
    run([WRAPPERS[abi].c, "-c", HERE / "mixed.c"], cwd=tmp_path)
    flags = [tmp_path / "mixed.o", *LENIENT]
    assert_silent(mpiexec("-n", 1, compile_mpi(HERE / "mixed.F90", abi, flags)))


@each_abi
def test_each_plug_in_has_the_special_pointers(mpiexec, compile_mpi, tmp_path, abi):
    (tmp_path / "hide.map").write_text("{ global: work; local: *; };")
    forms = [["-DMPIF_H"], [], [f"-Wl,--version-script={tmp_path}/hide.map"], ["-DMPI_F08"]]
    # Ours builds for the program's ABI too.
    builders = [(abi, [])] + [("standard", [f"-mpi-abi={abi}"])] * (abi != "standard")
    plug_ins = [
        compile_mpi(HERE / "plug_in.F90", wrapper, ["-shared", "-fPIC", *LENIENT, *form, *flags])
        for wrapper, flags in builders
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

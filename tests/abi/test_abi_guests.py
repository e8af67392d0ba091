"""The libraries bring nothing into a process that could clash with the program's own."""

import re

import pytest

from support.process import run
from support.rivals import RIVALS, RIVALS_SOURCE, make_rivals

RUNTIME = r"lib(c|m|dl|rt|pthread|gcc_s|mpi|mpi_abi)\.so\.\d+|ld-linux.*"


@pytest.mark.parametrize(
    "library",
    [
        "libmpi_abi.so.1", "libmpi.so.12", "libmpi.so.40",
        "librailmpi_fortran_abi.so.1", "libmpifort.so.12", "libmpi_mpifh.so.40",
    ],
)
def test_only_the_c_runtime_is_needed(build, library):
    path = build / "lib" / library
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run(["readelf", "-d", path]).stdout)
    assert [name for name in needed if not re.fullmatch(RUNTIME, name)] == []
    assert "libgcc_s.so.1" in needed
    exported = run(["nm", "-D", "--defined-only", path]).stdout
    assert not re.search(r" (_Z|__cxa|_Unwind|ibv_)", exported)


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_environments_libraries_are_loaded_beside_ours(mpiexec, compile_mpi, tmp_path, when):
    make_rivals(tmp_path)
    program = compile_mpi(RIVALS_SOURCE, flags=[f"-Wl,-rpath,{tmp_path}"])
    search = ["env", f"LD_LIBRARY_PATH={tmp_path}"] * (when == "before")
    assert mpiexec("-n", 2, *search, program, when, *RIVALS).stderr == ""

"""mpicc and mpicxx."""

import shlex
import shutil

from support.paths import ROOT
from support.process import run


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


def test_a_variable_names_the_compiler(build):
    shown = run([build / "bin/mpicxx", "-show"], env={"RAILMPI_CXX": "ccache clang++"}).stdout
    assert shown.startswith("ccache clang++ -I")


def test_a_moved_installation_builds_the_example(build, tmp_path):
    prefix = tmp_path / "moved, with spaces"
    for name in "bin/mpicc", "include/mpi.h", "lib/libmpi_abi.so", "lib/libmpi_abi.so.1":
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build / name, prefix / name, follow_symlinks=False)
    (tmp_path / "mpicc").symlink_to(prefix / "bin/mpicc")
    run([tmp_path / "mpicc", ROOT / "examples/heat.c", "-o", tmp_path / "heat", "-lm"])
    assert f"Library runpath: [{prefix}/lib]" in run(["readelf", "-d", tmp_path / "heat"]).stdout
    assert "(correct)" in run([tmp_path / "heat", 32, 20]).stdout


def test_cmake_finds_the_library(build, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(MPI REQUIRED)\n"
    )
    found = run(["cmake", "-GNinja", "-S.", "-Bout", f"-DMPI_HOME={build}"], cwd=tmp_path).stdout
    assert 'libmpi_abi.so (found version "5.0")' in found

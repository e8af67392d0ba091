"""mpicc and mpicxx."""

import shlex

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

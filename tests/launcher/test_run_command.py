"""`railmpi run`, which does for one process what mpiexec does for each rank."""

import pytest

from support.process import run

VERSION = """#include <mpi.h>
#include <stdio.h>
int main(void) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Init(NULL, NULL);
  MPI_Get_library_version(text, &length);
  puts(text);
  return MPI_Finalize();
}
"""


@pytest.fixture
def railmpi_run(build):
    return lambda *words, **options: run([build / "bin/railmpi", "run", *words], **options)


@pytest.mark.parametrize("abi", ["standard", "mpich", "openmpi"])
def test_any_kind_of_program_gets_our_library(railmpi_run, compile_mpi, tmp_path, abi):
    (tmp_path / "version.c").write_text(VERSION)
    assert "RailMPI " in railmpi_run(compile_mpi(tmp_path / "version.c", abi)).stdout


@pytest.mark.parametrize("before", [(), ("--",), ("--transport", "tcp"), ("--transport=tcp", "--")])
def test_the_programs_arguments_are_untouched(railmpi_run, before):
    words = ["--help", "[a,b]", "", "--", "++", "--transport", "run", "a b"]
    assert railmpi_run(*before, "printf", "%s\\n", *words).stdout.splitlines() == words


def test_a_setting_becomes_its_variable(railmpi_run):
    assert railmpi_run("--transport", "tcp", "printenv", "RAILMPI_TRANSPORT").stdout == "tcp\n"


def test_the_status_is_the_programs(railmpi_run):
    assert railmpi_run("sh", "-c", "exit 9", check=False).returncode == 9


@pytest.mark.parametrize(
    "words, status, message",
    [
        ((), 2, "no program was named"),
        (("--transprot", "tcp", "true"), 2, "did you mean"),
        (("--transport", "pigeon", "true"), 2, "pigeon"),
        (("no-such-program",), 127, "cannot run 'no-such-program'"),
        (("/etc/passwd",), 126, "Permission denied"),
    ],
)
def test_a_mistake_is_named(railmpi_run, words, status, message):
    result = railmpi_run(*words, check=False)
    assert result.returncode == status and message in result.stderr

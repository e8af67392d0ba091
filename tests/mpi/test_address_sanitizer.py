"""MPI's layer and the entry points of each ABI, under AddressSanitizer and UBSan."""

from pathlib import Path

import pytest

from mpi.programs import PROGRAMS
from support.needs import unavailable
from support.paths import SANITIZED_BUILD

pytestmark = [pytest.mark.slow, pytest.mark.sanitized]

LIBRARIES = SANITIZED_BUILD / "lib"
FORTRAN = Path(__file__).parents[1] / "fortran"
SPECIAL = Path(__file__).with_name("special")
SANITIZE = "-g", "-fsanitize=address,undefined"
ENVIRONMENT = (
    f"LD_LIBRARY_PATH={LIBRARIES}",
    "UBSAN_OPTIONS=print_stacktrace=1:halt_on_error=1",
    # Some programs ask for more memory than there is, to see the error.
    "ASAN_OPTIONS=allocator_may_return_null=1",
)


@pytest.fixture
def run_sanitized(mpiexec, compile_mpi, tmp_path):
    if not (LIBRARIES / "libmpi_abi.so.1").exists():
        unavailable(f"{LIBRARIES} is not built: run ./dev test --all")

    def run(source, abi, ranks, transport="shm", flags=(), check=True):
        program = compile_mpi(source, abi, (*SANITIZE, *flags))
        # The audit module would give the program mpiexec's own library.
        command = "env", "-u", "LD_AUDIT", *ENVIRONMENT, program
        options = {"timeout": 180, "cwd": tmp_path, "check": check}
        return mpiexec("-n", ranks, "--transport", transport, *command, **options)

    return run


@pytest.mark.parametrize(
    "abi, transport", [("asan", "shm"), ("asan", "tcp"), ("mpich", "shm"), ("openmpi", "shm")]
)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(run_sanitized, newer_calls, program, abi, transport):
    flags = newer_calls if abi == "openmpi" else ()
    job = run_sanitized(program.source, abi, program.ranks[0], transport, flags)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("abi", ["asan", "mpich", "openmpi"])
def test_fortran(run_sanitized, abi):
    job = run_sanitized(FORTRAN / "classic.F90", abi, 3)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("abi", ["asan", "mpich", "openmpi"])
def test_an_overrun_inside_the_library_would_be_seen(run_sanitized, abi):
    job = run_sanitized(SPECIAL / "short_array.c", abi, 1, check=False)
    assert "AddressSanitizer: heap-buffer-overflow" in job.stderr

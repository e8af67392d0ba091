"""Programs with several threads, theirs or the library's, under ThreadSanitizer."""

from pathlib import Path

import pytest

from mpi.programs import PROGRAMS
from support.needs import unavailable
from support.paths import TSAN_BUILD

pytestmark = pytest.mark.slow

THREADED = {
    "threads", "threads_everywhere", "new_communicators", "sessions", "ports", "file_access",
    "window_epochs", "threads_callbacks", "unannounced_threads",
}
LIBRARY = TSAN_BUILD / "lib/libmpi_abi.so.1"
SPECIAL = Path(__file__).with_name("special")
OPTIONS = f"atexit_sleep_ms=0 suppressions='{SPECIAL}/tsan_suppressions.txt'"


@pytest.fixture
def run_sanitized(mpiexec, compile_mpi):
    if not LIBRARY.exists():
        unavailable(f"{LIBRARY} is not built: run ./dev test --all")

    def run(source, ranks, transport="shm", **options):
        program = compile_mpi(source, abi="tsan", flags=("-g", "-fsanitize=thread"))
        # The audit module would give the program mpiexec's own library.
        command = "env", "-u", "LD_AUDIT", f"TSAN_OPTIONS={OPTIONS}", program
        return mpiexec("-n", ranks, "--transport", transport, *command, timeout=180, **options)

    return run


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("name", sorted(THREADED))
def test_no_race(run_sanitized, name, transport):
    (program,) = (program for program in PROGRAMS if program.name == name)
    job = run_sanitized(program.source, program.ranks[0], transport)
    assert (job.stdout, job.stderr) == ("", "")


def test_a_race_inside_the_library_would_be_seen(run_sanitized):
    job = run_sanitized(SPECIAL / "racing_output.c", 1, check=False)
    assert "ThreadSanitizer: data race" in job.stderr
    assert LIBRARY.name in job.stderr

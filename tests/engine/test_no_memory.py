"""An allocation that fails inside the engine leaves no request dangling."""

from pathlib import Path

import pytest


@pytest.mark.parametrize("call", ["ssend", "sendrecv"])
def test_each_allocation_may_fail(mpiexec, compile_mpi, call):
    program = compile_mpi(Path(__file__).with_name("no_memory.c"))
    for failing in range(50):
        job = mpiexec("-n", 1, program, call, failing, check=False, timeout=20)
        assert job.returncode == 0 or "cannot allocate memory" in job.stderr.lower(), job.stderr
        if job.stdout:
            break
    assert failing > 0 and job.stdout == "it needs no more\n"

"""Calls that move more than 2^31 elements, most of them more than 4 GiB."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).parent / "special/large_counts.c"
KINDS = "send send-derived pack broadcast gather reduce put get accumulate file".split()


@pytest.mark.parametrize("transport, kind", [*(("shm", kind) for kind in KINDS), ("tcp", "send")])
def test_large_count(mpiexec, compile_mpi, transport, kind):
    job = mpiexec("-n", 2, "--transport", transport, compile_mpi(SOURCE), kind, timeout=300)
    assert (job.stdout, job.stderr) == ("", "")

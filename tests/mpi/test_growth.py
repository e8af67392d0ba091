"""A call costs no more when there are many objects, and what is freed comes back."""

import platform
from pathlib import Path

import pytest

SPECIAL = Path(__file__).with_name("special")
CASES = [
    "sends", "receives", "sent_partitions", "received_partitions", "communicators",
    "freed_requests",
]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it counts by x86's trap flag")
@pytest.mark.parametrize("case", CASES)
def test_a_call_takes_no_more_instructions_among_many(mpiexec, compile_mpi, case):
    job = mpiexec("-n", 1, compile_mpi(SPECIAL / "growth.c"), case)
    assert (job.stdout, job.stderr) == ("", "")


def test_freed_requests_and_attributes_leak_nothing(mpiexec, compile_mpi):
    job = mpiexec("-n", 1, compile_mpi(SPECIAL / "leaks.c"))
    assert (job.stdout, job.stderr) == ("", "")


def test_fortrans_attributes_and_keys_leak_nothing(mpiexec, compile_mpi):
    job = mpiexec("-n", 1, compile_mpi(SPECIAL.parents[1] / "fortran/leaks.F90"))
    assert (job.stdout, job.stderr) == ("", "")

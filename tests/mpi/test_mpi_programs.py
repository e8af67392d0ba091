"""Runs each MPI test program on each transport of one host, and through each ABI."""

from pathlib import Path

import pytest

from mpi.programs import PROGRAMS

WAYS = {
    "shm": ("standard", {"RAILMPI_TRANSPORT": "shm"}),
    "shm-two-copies": ("standard", {"RAILMPI_TRANSPORT": "shm", "RAILMPI_SINGLE_COPY": "off"}),
    "tcp": ("standard", {"RAILMPI_TRANSPORT": "tcp"}),
    "ucx": ("standard", {"RAILMPI_TRANSPORT": "ucx"}),
    "mpich": ("mpich", {}),
    "mpich-tcp": ("mpich", {"RAILMPI_TRANSPORT": "tcp"}),
}

CASES = [
    pytest.param(program, ranks, *WAYS[way], id=f"{program.name}-{ranks}-{way}",
                 marks=[pytest.mark.slow] * (way == "ucx"))
    for program in PROGRAMS
    for way in WAYS
    for ranks in (program.ranks if way == "shm" else program.ranks[:1])
]


@pytest.mark.parametrize("program, ranks, abi, settings", CASES)
def test_program(mpiexec, compile_mpi, program, ranks, abi, settings):
    job = mpiexec("-n", ranks, compile_mpi(program.source, abi=abi), env=settings)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_with_open_mpis_header(mpiexec, compile_mpi, newer_calls, program, transport):
    binary = compile_mpi(program.source, "openmpi", newer_calls)
    job = mpiexec("-n", program.ranks[0], "--transport", transport, binary)
    assert (job.stdout, job.stderr) == ("", "")


def test_100000_requests_and_10000_communicators(mpiexec, compile_mpi):
    job = mpiexec("-n", 2, compile_mpi(Path(__file__).with_name("many_objects.c")), 50)
    assert (job.stdout, job.stderr) == ("", "")


def test_a_client_that_nobody_accepts_gives_up(mpiexec, compile_mpi):
    program = compile_mpi(Path(__file__).with_name("ports.c"))
    job = mpiexec("-n", 2, "--port-timeout", "50ms", program, "unheard")
    assert (job.stdout, job.stderr) == ("", "")

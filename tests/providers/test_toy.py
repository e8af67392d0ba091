"""MPI's test programs over a provider that can only send, added by one folder and one entry."""

import pytest

from mpi.programs import PROGRAMS
from support import process
from support.needs import unavailable
from support.report import Report

QUICK = {
    "p2p_sizes", "p2p_order", "p2p_modes", "collective_movement", "datatype_transfer",
    "window_access",
}


@pytest.fixture(scope="module")
def toy_mpiexec(build):
    program = build / "tests/toy/bin/mpiexec"
    if not (build / "tests/toy/lib/librailmpi-audit.so").exists():
        unavailable(f"{program} is not built: run ./dev test")
    return program


@pytest.mark.parametrize("program", [
    pytest.param(program, id=program.name, marks=[pytest.mark.slow] * (program.name not in QUICK))
    for program in PROGRAMS
    # It reads the counters of the product's four transports by name.
    if program.name != "tool_interface"
])
def test_program(toy_mpiexec, compile_mpi, tmp_path, program):
    report = Report(tmp_path / "report.json")
    options = "-n", program.ranks[0], "--transport", "toy", *report.option
    job = process.run([toy_mpiexec, *options, compile_mpi(program.source)])
    assert (job.stdout, job.stderr) == ("", "")
    assert set(report.bytes()) <= {"toy"}
    if program.name in QUICK:
        assert report.bytes()["toy"] > 0
        assert {row["path"] for row in report.rows()} == {"Unix socket"}


def test_the_product_does_not_have_it(mpiexec):
    job = mpiexec("--transport", "toy", "true", check=False)
    assert job.returncode != 0 and "the choices are shm, rdma, tcp, ucx" in job.stderr

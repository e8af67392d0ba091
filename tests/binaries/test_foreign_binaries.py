"""Debian's NetPIPE and Intel's benchmarks run unchanged on one host."""

from functools import partial

import pytest

from binaries.programs import IMB_SUITES, check_imb, check_imb_suite, check_netpipe
from support.report import Report

MIB = 1 << 20
pytestmark = pytest.mark.parametrize(
    "transport, options", [("shm", ()), ("tcp", ("--transport", "tcp"))], ids=["shm", "tcp"]
)


@pytest.mark.parametrize("mpi", ["mpich2", "openmpi"])
def test_netpipe(mpiexec, tmp_path, transport, options, mpi):
    report = Report(tmp_path / "report.json")
    run = partial(mpiexec, "-n", 2, *options, *report.option)
    payload = check_netpipe(run, tmp_path, 8 * MIB, mpi)
    assert list(report.bytes()) == [transport]
    assert report.bytes()[transport] >= payload


@pytest.mark.parametrize("ranks", [2, 5])
def test_imb(mpiexec, tmp_path, transport, options, ranks):
    report = Report(tmp_path / "report.json")
    run = partial(mpiexec, "-n", ranks, *options, *report.option)
    payload = check_imb(run, tmp_path, [0, 8, 1000, 8192, 65540, MIB])
    assert list(report.bytes()) == [transport]
    assert report.bytes()[transport] >= payload


@pytest.mark.parametrize("name", IMB_SUITES)
def test_imb_suite(mpiexec, tmp_path, transport, options, name):
    report = Report(tmp_path / "report.json")
    payload = check_imb_suite(partial(mpiexec, "-n", 4, *options, *report.option), name)
    assert list(report.bytes()) == [transport]
    assert report.bytes()[transport] >= payload

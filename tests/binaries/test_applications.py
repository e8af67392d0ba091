"""Packaged programs run unchanged on four ranks, and give what they give on their own MPI."""

import os
from functools import partial

import pytest

from binaries.applications import (
    check_cp2k, check_h5py, check_hpcc, check_lammps, check_mpi4py, check_netcdf4, check_petsc,
    check_scalapack,
)
from support.paths import NETCDF4, PETSC
from support.process import run
from support.report import Report

# Both stay on this host's shared memory.
LAUNCHERS = {
    "openmpi": [
        "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
        "--mca", "btl", "self,vader", "--mca", "pml", "ob1", "--mca", "osc", "sm",
        "--mca", "oob_tcp_if_include", "lo", "--mca", "mpi_yield_when_idle", "1",
    ],
    "mpich": ["env", "UCX_TLS=self,sm", "mpiexec.mpich", "-host", "localhost", "-launcher", "fork"],
}

COLUMN_SUMS = "12497500 24995000 37492500 49990000\n"


def on_mpich_of(environment):
    return on_own_mpi("mpich", PATH=f"{environment}/bin:{os.environ['PATH']}")


def on_own_mpi(abi, **env):
    return lambda *words: run([*LAUNCHERS[abi], "-n", 4, *words], timeout=240, env=env)


@pytest.fixture
def on_railmpi(mpiexec, tmp_path):
    report = Report(tmp_path / "report.json")
    yield partial(mpiexec, "-n", 4, *report.option, timeout=240)
    assert report.bytes()["shm"] > 0


def test_hpcc(on_railmpi, tmp_path):
    assert check_hpcc(on_railmpi, tmp_path) == check_hpcc(on_own_mpi("openmpi"), tmp_path)


def test_lammps(on_railmpi, tmp_path):
    theirs = check_lammps(on_own_mpi("openmpi"), tmp_path)
    # The order of a sum over ranks is the library's choice.
    assert check_lammps(on_railmpi, tmp_path) == [pytest.approx(row, abs=1e-10) for row in theirs]


@pytest.mark.parametrize("abi", LAUNCHERS)
def test_scalapack(on_railmpi, tmp_path, abi):
    ours = check_scalapack(on_railmpi, tmp_path, abi)
    assert ours == check_scalapack(on_own_mpi(abi), tmp_path, abi)


def test_mpi4py(on_railmpi):
    ours = check_mpi4py(on_railmpi)
    assert len(ours.splitlines()) == 4 and ours == check_mpi4py(on_own_mpi("openmpi"))


def test_cp2k(on_railmpi, tmp_path):
    theirs = check_cp2k(on_own_mpi("openmpi"), tmp_path)
    ours = check_cp2k(on_railmpi, tmp_path)
    # The density has five digits.
    assert ours[0] == pytest.approx(theirs[0], abs=1e-10) and ours == pytest.approx(theirs, 1e-4)


def test_h5py(on_railmpi, tmp_path):
    assert check_h5py(on_railmpi, tmp_path) == COLUMN_SUMS
    assert check_h5py(on_own_mpi("openmpi"), tmp_path) == COLUMN_SUMS


def test_netcdf4(on_railmpi, tmp_path):
    assert check_netcdf4(on_railmpi, tmp_path) == COLUMN_SUMS
    assert check_netcdf4(on_mpich_of(NETCDF4), tmp_path) == COLUMN_SUMS


def test_petsc(on_railmpi):
    ours = check_petsc(on_railmpi)
    assert ours.startswith("4 ") and ours == check_petsc(on_mpich_of(PETSC))

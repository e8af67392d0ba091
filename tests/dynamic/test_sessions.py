"""Ranks that open sessions, and leave, each in its own time."""

from pathlib import Path

import pytest

LAYOUTS = pytest.mark.parametrize("hosts", ["localhost:4", "localhost,far:2,farther"])


@pytest.fixture(scope="module")
def leavers(compile_mpi):
    return compile_mpi(Path(__file__).with_name("leavers.c"), flags=["-pthread"])


@LAYOUTS
@pytest.mark.parametrize(
    "scene", ["straddle", "some never", "some after", "leftover file"]
)
def test_sessions_meet(mpiexec, leavers, hosts, scene):
    job = mpiexec("--host", hosts, leavers, *scene.split())
    assert (job.stdout, job.stderr) == ("done\n", "")

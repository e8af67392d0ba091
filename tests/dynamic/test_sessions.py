"""Ranks that open sessions, and leave, each in its own time."""

import json
from pathlib import Path

import pytest

LAYOUTS = pytest.mark.parametrize("hosts", ["localhost:4", "localhost,far:2,farther"])


@pytest.fixture(scope="module")
def leavers(compile_mpi):
    return compile_mpi(Path(__file__).with_name("leavers.c"), flags=["-pthread"])


@LAYOUTS
@pytest.mark.parametrize(
    "scene", ["straddle", "some never", "some after", "leftover win", "leftover file"]
)
def test_sessions_meet(mpiexec, leavers, hosts, scene):
    job = mpiexec("--host", hosts, leavers, *scene.split())
    assert (job.stdout, job.stderr) == ("done\n", "")


@LAYOUTS
@pytest.mark.parametrize(
    "way, status", [("_exit", 0), ("exec", 0), ("reader", 0), ("status", 3), ("kill", 137)]
)
def test_a_rank_may_leave_after_its_last_session(mpiexec, leavers, tmp_path, hosts, way, status):
    file = tmp_path / "report.json"
    options = "--host", hosts, "--report-file", file
    job = mpiexec(*options, leavers, "leave", way, "wait", check=False)
    assert (job.returncode, job.stdout) == (status, "done\n")
    assert job.stderr.endswith(" after MPI_Session_finalize\n") if status else job.stderr == ""
    report = json.loads(file.read_text())
    assert report["complete"] and sum(report["bytes"].values()) > 500_000


@LAYOUTS
def test_the_next_program_waits_for_those_still_in_the_last(mpiexec, leavers, hosts):
    script = '"$0" leave _exit wait && "$0" straddle && "$0" leave exec wait'
    job = mpiexec("--host", hosts, "sh", "-c", script, leavers)
    assert (job.stdout, job.stderr) == ("done\n" * 3, "")


@pytest.mark.slow
def test_a_rank_that_has_left_is_no_outage(mpiexec, leavers):
    job = mpiexec("--host", "localhost,far", "--outage-timeout", 1, leavers, "linger")
    assert (job.stdout, job.stderr) == ("done\n", "")


@pytest.mark.parametrize(
    "need, complaint", [("init", "without calling MPI_Init"), ("session", "it needs rank 1")]
)
def test_a_rank_that_has_left_ends_those_who_need_it(mpiexec, leavers, need, complaint):
    job = mpiexec("-n", 3, leavers, "desert", need, check=False)
    assert job.returncode == 3 and complaint in job.stderr
    assert job.stderr.startswith("railmpi: rank 1 on ")

"""Ranks that lose the audit module or their variables form one job or fail, as in a container."""

import os
import sys

import pytest

from launcher.jobs import PROGRAMS
from support import imb
from support.needs import unavailable
from support.paths import INTEL_MPI
from support.process import run

OWN_MPI = "env", "-u", "LD_AUDIT"
NOTICE = "runs on its own MPI and not on RailMPI"


@pytest.fixture(scope="module")
def whereabouts(compile_mpi):
    return compile_mpi(PROGRAMS / "whereabouts.c", abi="mpich")


@pytest.fixture(scope="module")
def on_mpich(compile_mpi):
    return compile_mpi(PROGRAMS / "misbehave.c", abi="mpich")


def places(job):
    """MPICH's transports may print warnings of their own."""
    return sorted(line for line in job.stdout.splitlines() if line.startswith("rank="))


@pytest.fixture(scope="module", params=["mpich", pytest.param("intel", marks=pytest.mark.slow)])
def library_folder(request, tmp_path_factory):
    """Debian's programs know MPICH under another name than Intel MPI has."""
    folder = tmp_path_factory.mktemp("library")
    if request.param == "intel":
        if not imb.PROGRAM.exists():
            unavailable(imb.ABSENT)
        (folder / "libmpich.so.12").symlink_to(INTEL_MPI / "lib/libmpi.so.12")
        return f"{folder}:{INTEL_MPI}/lib"
    return folder


@pytest.mark.parametrize(
    "options, leaders",
    [
        ("-n 2", [0, 0]),
        ("--host localhost:2,far", [0, 0, 2]),
        ("--host a,b -n 4", [0, 1, 0, 1]),
        ("--host a:1,b:3 --map-by node", [0, 1, 1, 1]),
    ],
)
def test_another_mpi_forms_one_job(mpiexec, whereabouts, library_folder, options, leaders):
    job = mpiexec(*options.split(), *OWN_MPI, f"LD_LIBRARY_PATH={library_folder}", whereabouts)
    total = sum(range(len(leaders)))
    assert places(job) == [
        f"rank={rank} leader={leader} program=0 sum={total}" for rank, leader in enumerate(leaders)
    ]
    assert job.stderr.count(NOTICE) == 1


def test_a_container_may_lack_our_folder(mpiexec, build, whereabouts):
    if os.geteuid() != 0:
        unavailable("mounting needs root")
    hide = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$1"', build / "lib"
    job = mpiexec("-n", 1, *hide, whereabouts, ":", "-n", 1, *hide, whereabouts)
    assert places(job) == ["rank=0 leader=0 program=0 sum=1", "rank=1 leader=0 program=1 sum=1"]


def test_a_second_program_fails_after_the_first_is_done(mpiexec, whereabouts):
    job = mpiexec("-n", 2, *OWN_MPI, "sh", "-c", '"$0" && "$0"', whereabouts, check=False)
    assert [line.split()[-1] for line in places(job)] == ["sum=1"] * 2
    assert "only one program" in job.stderr and "after MPI_Finalize" in job.stderr


@pytest.mark.parametrize(
    "what, status, line",
    [
        ("abort", 7, "rank 1 on localhost called MPI_Abort with code 7"),
        ("exit", 7, "rank 1 on localhost exited with status 7 without calling MPI_Finalize"),
    ],
)
def test_a_fault_ends_the_job(mpiexec, on_mpich, what, status, line):
    job = mpiexec("--host", "localhost:2", *OWN_MPI, on_mpich, what, 7, check=False)
    assert job.returncode == status and line in job.stderr


def test_nobody_waits_for_a_rank_that_has_gone(mpiexec, on_mpich):
    job = mpiexec("-n", 1, *OWN_MPI, on_mpich, ":", "true", check=False)
    assert job.returncode == 1 and "without calling MPI_Init" in job.stderr


def test_ranks_on_two_mpis_do_not_wait_for_each_other(mpiexec, on_mpich, misbehave):
    job = mpiexec("--host", "a,b", "-n", 1, misbehave, ":", *OWN_MPI, on_mpich, check=False)
    assert job.returncode == 1 and "rank 1 on b runs on its own MPI, and others" in job.stderr


def test_a_program_that_a_rank_runs_on_mpich_is_a_job_of_its_own(mpiexec, on_mpich, misbehave):
    job = mpiexec("-n", 2, "env", misbehave, "system", f"env -u LD_AUDIT '{on_mpich}'")
    assert "0 of 1" in job.stdout


@pytest.mark.parametrize(
    "requests, complaint",
    [
        ("cmd=init pmi_version=2", "serves only PMI-1"),
        ("cmd=init pmi_version=1\nmcmd=spawn", "neither spawns nor"),
        ("cmd=init pmi_version=1\ncmd=init pmi_version=1", "started a second MPI program"),
        ("hello", "outside of an MPI program"),
        pytest.param("x" * 70_000, "a line without end", id="endless"),
    ],
)
def test_a_request_that_is_not_served_ends_the_job(mpiexec, requests, complaint):
    script = 'echo "$0" >&"$PMI_FD"; exec sleep 600'
    job = mpiexec("-n", 1, "bash", "-c", script, requests, ":", "sleep", 600, check=False)
    assert job.returncode == 1 and complaint in job.stderr


def test_open_mpi_refuses_to_start(mpiexec, compile_mpi):
    program = compile_mpi(PROGRAMS / "misbehave.c", abi="openmpi")
    job = mpiexec("-n", 2, *OWN_MPI, program, check=False)
    assert job.returncode != 0 and " of " not in job.stdout
    assert "RailMPI's mpiexec cannot start Open MPI itself" in job.stderr


CLEAN_CHILD = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], env={}))"


@pytest.mark.parametrize(
    "wrapper",
    [("env", "-i"), ("env", "-u", "RAILMPI_AGENT"), (sys.executable, "-c", CLEAN_CHILD)],
    ids=["none", "no-ticket", "no-descriptors"],
)
def test_our_library_needs_no_variable(mpiexec, misbehave, wrapper):
    job = mpiexec("--host", "localhost:2,far", *wrapper, misbehave)
    assert (sorted(job.stdout.splitlines()), job.stderr) == (["0 of 3", "1 of 3", "2 of 3"], "")


@pytest.mark.parametrize("wrapper, loss", [(["env"], "-i"), ([], "-u RAILMPI_AGENT")])
def test_a_ranks_program_is_still_a_job_of_its_own(mpiexec, misbehave, wrapper, loss):
    job = mpiexec("-n", 2, *wrapper, misbehave, "system", f"env {loss} '{misbehave}'")
    assert sorted(job.stdout.splitlines()) == ["0 of 1", "0 of 2", "1 of 2"]


@pytest.mark.parametrize(
    "abi, wrapper", [("mpich", ()), ("openmpi", ()), ("standard", ("setsid", "--wait"))]
)
def test_a_rank_that_cannot_find_the_others_is_named(mpiexec, compile_mpi, abi, wrapper):
    program = compile_mpi(PROGRAMS / "misbehave.c", abi=abi)
    job = mpiexec("-n", 2, *wrapper, "env", "-i", "PATH=/usr/bin", program, "pause", check=False)
    assert job.returncode == 1 and "with no way to find the other ranks" in job.stderr


def test_a_ranks_second_program_is_watched_too(mpiexec, misbehave, on_mpich):
    job = mpiexec("-n", 2, "sh", "-c", '"$0"; env -i "$1" pause', misbehave, on_mpich, check=False)
    assert job.returncode == 1 and "with no way to find the other ranks" in job.stderr


def test_a_wrapper_runs_with_three_open_files_for_each_rank(build):
    limited = "prlimit", f"--nofile={3 * 40 + 24}", build / "bin/mpiexec"
    assert run([*limited, "-n", 40, "sh", "-c", "echo ${PMI_FD-no}"]).stdout == "no\n" * 40

"""Jobs under Hydra, Open MPI's mpirun and both modes of srun."""

import re

import pytest

from support.paths import ROOT
from support.process import run
from support.report import Report

HEAT = ROOT / "examples/heat.c"


@pytest.mark.parametrize("tuning", ["", "pmi-fan-in=2"])
def test_ranks_share_memory_and_report_it(launch, compile_mpi, tmp_path, tuning):
    file = tmp_path / "report.json"
    settings = {"RAILMPI_REPORT": "1", "RAILMPI_REPORT_FILE": str(file), "RAILMPI_TUNE": tuning}
    job = launch(4, compile_mpi(HEAT), 32, 20, env=settings)
    assert "Not counted" not in job.stderr
    assert job.stdout.count("(correct)") == 1
    assert re.findall(r"railmpi: (.*) sent", job.stderr) == ["4 ranks on 1 host"]
    assert list(Report(file).bytes()) == ["shm"]


def test_ranks_may_differ_in_their_fan_in(launch, compile_mpi):
    script = 'RAILMPI_TUNE=pmi-fan-in=$((2 + ${PMI_RANK:-$PMIX_RANK})) exec "$0" "$@"'
    job = launch(4, "sh", "-c", script, compile_mpi(HEAT), 32, 20, env={"RAILMPI_REPORT": "1"})
    assert "4 ranks on 1 host" in job.stderr


def test_one_rank_of_a_host_finds_the_topology(launch, compile_mpi):
    job = launch(4, compile_mpi(ROOT / "tests/launcher/programs/resources.c"), "hwloc://Core")
    assert "absent" not in job.stdout
    assert sorted(job.stdout.split()[1::2]) == ["loaded", "told", "told", "told"]


def test_a_healthy_job_over_tcp_prints_nothing(launch, compile_mpi):
    program = compile_mpi(ROOT / "tests/mpi/comm/communicators.c")
    job = launch(4, program, env={"RAILMPI_TRANSPORT": "tcp"})
    assert (job.stdout, job.stderr) == ("", "")


def test_a_warning_of_all_ranks_but_the_first_appears_once(launch, probe):
    script = '[ "${PMI_RANK:-$PMIX_RANK}" = 0 ] || set -- warn; "$0" "$@"'
    job = launch(4, "sh", "-c", script, probe)
    assert sorted(re.findall(r"the (\w+) one", job.stderr)) == ["first", "second"]
    assert job.stdout.count(" cards: r0/hr0 r1/hr0 r2/hr0 r3/hr0\n") == 4


def test_abort_ends_every_rank(launch, misbehave):
    job = launch(3, misbehave, "abort", 7, check=False)
    assert job.returncode != 0 and "last words" in job.stdout
    assert re.search(r"rank 2 on \S+ called MPI_Abort with code 7", job.stderr)


def test_a_rank_that_cannot_start_ends_the_job(launch, misbehave):
    # The host's first rank checks the plan, but another may be quicker to its first message.
    job = launch(3, misbehave, env={"RAILMPI_TRANSPORT": "rdma"}, check=False)
    assert job.returncode != 0
    assert re.search(r"rank \d on \S+ failed: error: .* cannot use RDMA", job.stderr)


def test_a_program_that_a_rank_runs_is_a_job_of_its_own(launch, misbehave):
    job = launch(2, misbehave, "system", misbehave)
    assert sorted(job.stdout.splitlines()) == ["0 of 1", "0 of 2", "1 of 2"]


def test_libpmix_is_loaded_only_under_pmix(misbehave):
    def loads_libpmix(*launcher):
        traced = "env", "LD_DEBUG=files", misbehave
        return "libpmix.so" in run([*launcher, "-n", 2, *traced]).stderr

    assert not loads_libpmix("mpiexec.mpich")
    assert loads_libpmix("mpirun.openmpi", "--allow-run-as-root", "--oversubscribe")


def test_hydra_numbers_the_programs(probe):
    job = run(["mpiexec.mpich", "-n", 1, probe, ":", "-n", 2, probe])
    assert sorted(re.findall(r"rank=(\d) size=3 app=(\d)", job.stdout)) == [
        ("0", "0"),
        ("1", "1"),
        ("2", "1"),
    ]


def test_a_second_program_in_a_task_is_refused(misbehave):
    job = run(["mpiexec.mpich", "-n", 2, "sh", "-c", '"$0" && "$0"', misbehave], check=False)
    assert "one MPI program in each task" in job.stderr and "of 1" not in job.stdout


@pytest.mark.parametrize(
    "variables, remedy",
    [
        ({"PMI_SIZE": "2"}, "use RailMPI's mpiexec"),
        ({"PMI_SIZE": "2", "PMI_RANK": "0", "PMI_FD": "999"}, "a wrapper must keep"),
        ({"PMI_PORT": "localhost:1", "PMI_ID": "0"}, "without -pmi-port"),
        ({"OMPI_COMM_WORLD_SIZE": "8"}, "use RailMPI's mpiexec"),
    ],
)
def test_tasks_without_a_server_are_refused(misbehave, variables, remedy):
    job = run([misbehave], env=variables, check=False)
    assert (job.returncode, job.stdout) == (1, "") and remedy in job.stderr


def test_ranks_spawn(launch, compile_mpi):
    job = launch(2, compile_mpi(ROOT / "tests/dynamic/strangers.c"), "spawn", "merge")
    assert (job.stdout, job.stderr) == ("4 met\n", "")

"""The variables by which scripts and libraries written for other launchers learn their place."""

import pytest

RANK = "OMPI_COMM_WORLD_RANK PMI_RANK MV2_COMM_WORLD_RANK"
SIZE = "OMPI_COMM_WORLD_SIZE PMI_SIZE MV2_COMM_WORLD_SIZE"
LOCAL_RANK = (
    "OMPI_COMM_WORLD_LOCAL_RANK OMPI_COMM_WORLD_NODE_RANK MPI_LOCALRANKID PMI_LOCAL_RANK "
    "MV2_COMM_WORLD_LOCAL_RANK"
)
LOCAL_SIZE = "OMPI_COMM_WORLD_LOCAL_SIZE MPI_LOCALNRANKS PMI_LOCAL_SIZE MV2_COMM_WORLD_LOCAL_SIZE"
IN_SLURM = {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "a,b", "SLURM_NTASKS": "8"}


def values(mpiexec, names, env):
    """For each rank, in order, the values that `names` have."""
    words = " ".join(f"${{{name}-unset}}" for name in names.split())
    job = mpiexec("--host", "a,b:2", "-n", 5, "sh", "-c", f"echo $RAILMPI_RANK {words}", env=env)
    return [set(line.split()[1:]) for line in sorted(job.stdout.splitlines())]


@pytest.mark.parametrize(
    "names, expected",
    [
        (f"{RANK} SLURM_PROCID", "01234"),
        (SIZE, "55555"),
        (f"{LOCAL_RANK} SLURM_LOCALID", "00112"),
        (LOCAL_SIZE, "23323"),
        ("SLURM_NODEID", "01101"),
    ],
    ids=["rank", "size", "local-rank", "local-size", "host"],
)
def test_every_name_has_this_jobs_value(mpiexec, names, expected):
    stale = dict.fromkeys(names.split(), "7")
    assert values(mpiexec, names, stale | IN_SLURM) == [{digit} for digit in expected]


def test_an_outer_launchers_other_variables_are_gone(mpiexec):
    names = "PMIX_NAMESPACE PMIX_RANK PMIX_SERVER_URI4 PMI_ID OMPI_UNIVERSE_SIZE SLURM_PROCID"
    assert values(mpiexec, names, dict.fromkeys(names.split(), "7")) == [{"unset"}] * 5


def test_the_size_of_the_allocation_stays(mpiexec):
    assert values(mpiexec, "SLURM_NTASKS", IN_SLURM) == [{"8"}] * 5

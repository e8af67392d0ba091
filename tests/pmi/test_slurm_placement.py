"""Where mpiexec puts ranks in Slurm jobs that have GPUs or several components."""

import pytest

pytestmark = pytest.mark.slow

SHOW = "echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $(hostname) ${CUDA_VISIBLE_DEVICES-none}"


@pytest.fixture(params=["sbatch", "salloc"])
def batch_job(request, slurm, build, tmp_path):
    """Runs mpiexec on the job's first node, or on none. Returns each rank's place and GPUs."""

    def submit(*options):
        output = tmp_path / "output"
        line = f"'{build}/bin/mpiexec' sh -c '{SHOW}' >'{output}' 2>&1"
        if request.param == "sbatch":
            slurm.run("sbatch", "--wait", *options, input=f"#!/bin/sh\n{line}\n", check=False)
        else:
            slurm.run("salloc", "-Q", *options, "sh", "-c", line, check=False)
        return sorted(output.read_text().splitlines())

    return submit


@pytest.fixture(scope="module")
def first_gpus_of_node2_taken(slurm):
    holder = "salloc", "--no-shell", "-Q", "-J", "holder", "-w", "node2", "-n1", "--gres=gpu:2"
    slurm.run(*holder)
    yield
    slurm.run("scancel", "--name=holder")


@pytest.mark.usefixtures("first_gpus_of_node2_taken")
@pytest.mark.parametrize(
    "gpus, first, second",
    [
        ("--gpus-per-node=2", "0,1", "2,3"),
        ("--gpus=6", "0,1,2,3", "2,3"),
        ("--gpus-per-task=1", "0,1", "2,3"),
    ],
)
def test_ranks_see_the_gpus_that_the_job_has_on_their_node(batch_job, gpus, first, second):
    assert batch_job("-N2", "--ntasks-per-node=2", gpus) == [
        f"0 0 0 node1 {first}",
        f"1 1 0 node1 {first}",
        f"2 0 1 node2 {second}",
        f"3 1 1 node2 {second}",
    ]


@pytest.mark.usefixtures("first_gpus_of_node2_taken")
@pytest.mark.parametrize("gpus, second", [([], "none"), (["--gpus-per-task=1"], "2,3")])
def test_a_heterogeneous_job_uses_every_component(batch_job, gpus, second):
    assert batch_job("-w", "node1", "-n1", "--gpus=1", ":", "-w", "node2", "-n2", *gpus) == [
        "0 0 0 node1 0",
        f"1 0 1 node2 {second}",
        f"2 1 1 node2 {second}",
    ]

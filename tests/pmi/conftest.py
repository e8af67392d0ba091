import os
import shutil

import pytest

from pmi.slurm import PROGRAMS, SEARCH_PATH, Slurm
from support.needs import unavailable
from support.process import run

LAUNCHERS = {
    "hydra": ["mpiexec.mpich"],
    "open-mpi": ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
    "srun-pmi2": ["srun", "--mpi=pmi2"],
    "srun-pmix": ["srun", "--mpi=pmix"],
}


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=SEARCH_PATH):
            unavailable(f"{program} is not installed: run ./dev test")


@pytest.fixture(scope="session")
def slurm():
    require(*PROGRAMS)
    if os.geteuid() != 0:
        unavailable("Slurm's daemons need root")
    cluster = Slurm()
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture(params=LAUNCHERS)
def launch(request):
    """launch(ranks, *command, **options) runs a job on one host, under each launcher in turn."""
    launcher = LAUNCHERS[request.param]
    require(launcher[0])
    if launcher[0] == "srun":
        slurm = request.getfixturevalue("slurm")
        return lambda ranks, *command, **options: slurm.run(
            *launcher, "-N1", "-n", ranks, *command, **options
        )
    return lambda ranks, *command, **options: run([*launcher, "-n", ranks, *command], **options)

"""Sessions, and ranks that are late, under other launchers."""

import pytest

from support.paths import ROOT


@pytest.fixture(scope="module")
def leavers(compile_mpi):
    return compile_mpi(ROOT / "tests/dynamic/leavers.c", flags=["-pthread"])


@pytest.mark.slow
@pytest.mark.parametrize("scene", ["straddle", "leave reader", "leave status"])
def test_ranks_end_their_sessions_in_their_own_time(launch, leavers, scene):
    job = launch(3, leavers, *scene.split(), check=False)
    assert job.stdout == "done\n" and (job.returncode != 0) == scene.endswith("status")


@pytest.mark.slow
@pytest.mark.parametrize(
    "need, complaint", [("init", "without calling MPI_Init"), ("session", "it needs rank 1")]
)
def test_a_rank_that_has_left_ends_those_who_need_it(launch, leavers, need, complaint):
    job = launch(3, leavers, "desert", need, check=False)
    assert job.returncode != 0 and complaint in job.stderr


@pytest.mark.slow
@pytest.mark.parametrize("call", ["init", "finalize"])
def test_a_rank_may_be_later_than_slurms_fences_allow(slurm, leavers, call):
    step = "srun", "--mpi=pmix", "-N2", "--ntasks-per-node=2"
    job = slurm.run(*step, leavers, "late", call, 12, env={"SLURM_PMIX_TIMEOUT": "3"})
    assert job.stdout == "done\n" and "railmpi" not in job.stderr

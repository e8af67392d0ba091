"""The collectives on boards in shared memory, from a communicator's first."""

from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("collectives")
# Ranks that outnumber the cores all meet in one step, unless they are told otherwise.
SHAPES = {"flat": "board-crowded-fan-in=1024", "tree": "board-fan-in=4,board-crowded-fan-in=4"}
QUICK = [(2, "flat"), (3, "flat"), (13, "flat"), (6, "tree"), (17, "tree")]
CASES = [
    pytest.param(ranks, shape, marks=[pytest.mark.slow] * ((ranks, shape) not in QUICK))
    for ranks in (*range(1, 18), 31, 64, 130)
    for shape in SHAPES
    if (ranks > 4 if shape == "tree" else ranks < 130)
]


@pytest.fixture
def run_on_boards(mpiexec, compile_mpi):
    def run(name, ranks, shape, *options):
        program = compile_mpi(PROGRAMS / f"{name}.c")
        return mpiexec("-n", ranks, "--tune", f"board-after=0,{SHAPES[shape]}", *options, program,
                       timeout=300)

    return run


@pytest.mark.parametrize("ranks, shape", CASES)
@pytest.mark.parametrize("name", ["collective_movement", "collective_reductions"])
def test_results(run_on_boards, name, ranks, shape):
    job = run_on_boards(name, ranks, shape)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("ranks, shape", QUICK)
@pytest.mark.parametrize("name", ["collective_requests", "collective_errors", "collective_grids"])
def test_other_forms_and_errors(run_on_boards, name, ranks, shape):
    # A rank with too little room would pass a short broadcast on, and others would get errors too.
    job = run_on_boards(name, ranks, shape, "--tune", "board-relay-from=1G")
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("ranks, shape", [(2, "flat"), (9, "tree")])
def test_generous_counts(run_on_boards, ranks, shape):
    job = run_on_boards("generous_counts", ranks, shape)
    assert (job.stdout, job.stderr) == ("", "")


def test_the_log_tells_which_communicators_have_one(run_on_boards):
    log = run_on_boards("busy_communicators", 6, "tree", "--log", "collective").stderr
    assert "has a board for 6 ranks, of height 2" in log
    assert "has no board, since a rank could not join" in log

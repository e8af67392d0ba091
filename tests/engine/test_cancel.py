"""A wait for a cancelled request returns, whatever the other process does."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("transport", ["shm", pytest.param("tcp", marks=pytest.mark.slow)])
def test_a_cancel_is_answered_while_the_receiver_computes(mpiexec, compile_mpi, tmp_path,
                                                          transport):
    program = compile_mpi(HERE / "absent_receiver.c")
    job = mpiexec("-n", 2, "--transport", transport, program, tmp_path / "cancelled")
    assert job.stdout + job.stderr == ""

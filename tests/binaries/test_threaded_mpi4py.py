"""Debian's mpi4py with two threads, where each callback takes Python's lock."""

from pathlib import Path

import pytest

from support.needs import installed


@pytest.mark.slow
def test_callbacks_do_not_deadlock(mpiexec):
    installed("lib/python3/dist-packages/mpi4py", "python3-mpi4py")
    job = mpiexec("-n", 2, "/usr/bin/python3", Path(__file__).with_name("threads.mpi4py"))
    assert (job.stdout, job.stderr) == ("", "")

"""The limits that a batch system sets end no job needlessly, and one that does is named."""

import os
from pathlib import Path

import pytest

from launcher.jobs import PROGRAMS

MIB = 1 << 20


@pytest.fixture
def limited(start, compile_mpi):
    """limited(limits, *options, window=0) runs a job under prlimit, and returns how it ended."""

    def run_job(limits, *options, window=0):
        program = compile_mpi(PROGRAMS / "limited.c")
        return start(*options, program, window, before=["prlimit", *limits]).finish()

    return run_job


def segments():
    return {line.split()[1] for line in Path("/proc/sysvipc/shm").read_text().splitlines()}


@pytest.mark.parametrize("limit", [20 * MIB, 64 << 10])
def test_shared_memory_may_exceed_the_limit_on_file_size(limited, limit):
    before = segments()
    assert limited([f"--fsize={limit}"], "-n", 3, window=16) == (0, "", "")
    assert segments() <= before


@pytest.mark.parametrize("stack", ["unlimited", 256 << 10, 2000 * MIB])
def test_the_limit_on_the_stack_does_not_size_our_threads(limited, stack):
    assert limited([f"--stack={stack}", f"--as={2000 * MIB}"], "-n", 2, window=1) == (0, "", "")


def test_connections_leave_the_program_its_files(limited):
    assert limited(["--nofile=40:1024"], "-n", 32, "--transport", "tcp") == (0, "", "")


def test_descriptors_on_their_way_may_exceed_the_limit_on_open_files(limited):
    # Root is exempt from this limit, as long as it has these capabilities.
    unprivileged = ["setpriv", "--bounding-set=-sys_resource,-sys_admin"] * (os.geteuid() == 0)
    assert limited(["--nofile=40:1024", *unprivileged], "-n", 96, window=1) == (0, "", "")


def test_a_limit_on_address_space_is_named(limited):
    status, _, err = limited([f"--as={1000 * MIB}"], "-n", 2, window=600)
    assert status != 0 and "(ulimit -v is 1024000 KiB)" in err


def test_a_limit_on_the_size_of_the_output_is_named(start, tmp_path):
    with open(tmp_path / "out", "wb") as file:
        job = start("-n", 1, "yes", before=["prlimit", f"--fsize={MIB}"], stdout=file)
    status, _, err = job.finish()
    assert status == 1 and "standard output: File too large (ulimit -f is 1024 KiB)" in err

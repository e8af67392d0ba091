"""Files on disks that stall, fail or ignore locks, and files in great numbers."""

import os
import platform
from pathlib import Path

import pytest

from support import process
from support.needs import unavailable

SPECIAL = Path(__file__).with_name("special")
AS_IF_ON_LUSTRE = (str(SPECIAL / "pretend_lustre.c"),)
SYSTEM_CALLS = set(
    "stat open close pread pwrite lseek ftruncate fallocate fdatasync fcntl unlink".split()
)


@pytest.fixture
def play(mpiexec, compile_mpi, tmp_path):
    program = compile_mpi(SPECIAL / "stalled_disk.c", flags=("-pthread",))
    return lambda ranks, scene: mpiexec("-n", ranks, program, scene, cwd=tmp_path)


def test_other_threads_go_on_during_each_system_call_and_callback(play):
    assert set(play(3, "threads").stdout.split()) == SYSTEM_CALLS | {"convert", "extent"}


def test_the_service_thread_answers_during_each_system_call(play):
    assert set(play(3, "service").stdout.split()) == SYSTEM_CALLS


def test_stalled_nonblocking_writes_hold_up_no_other_file(play):
    play(1, "background")


@pytest.mark.parametrize("locks", ["locks", "idle-locks", "own-locks"])
def test_atomic_mode_keeps_ranks_and_threads_apart(play, locks):
    play(3, locks)


@pytest.mark.parametrize("end", ["close", "finalize"])
def test_freed_writes_reach_the_file(play, tmp_path, end):
    play(2, end)
    assert (tmp_path / "stalled").read_bytes() == b"x" * (8 * 400_000)


@pytest.mark.parametrize("end", ["close", "finalize"])
@pytest.mark.parametrize(
    "call, size", [("alone", 1), ("alone", 1 << 17), ("shared", 1 << 17), ("all", 1)]
)
def test_a_freed_write_that_fails_ends_the_job(mpiexec, compile_mpi, call, size, end):
    job = mpiexec("-n", 2, compile_mpi(SPECIAL / "freed_write.c"), call, size, end, check=False)
    assert (job.returncode, job.stdout) == (1, "")
    assert "cannot write '/dev/full'" in job.stderr and "MPI_ERR_NO_SPACE" in job.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it counts by x86's trap flag")
def test_open_files_and_blocking_accesses_cost_nothing_extra(mpiexec, compile_mpi):
    mpiexec("-n", 2, compile_mpi(SPECIAL / "file_costs.c"))


@pytest.fixture
def watch(mpiexec, compile_mpi):
    """Plays a scene of file_calls.c on a file system that is local wherever the tests are."""

    def run(ranks, scene, *options, flags=()):
        program = compile_mpi(SPECIAL / "file_calls.c", flags=flags)
        mpiexec("-n", ranks, *options, program, scene, env={"TMPDIR": "/dev/shm"})

    return run


@pytest.mark.parametrize("scene", ["strided", "sandbox"])
def test_scattered_data_take_few_calls_and_no_other_bytes_move(watch, scene):
    watch(3, scene)


def test_one_rank_of_a_host_waits_for_the_device_and_only_after_a_change(watch):
    watch(3, "syncs")
    watch(3, "lazy-close", "--tune", "file-close-without-sync=yes")


def test_a_truncation_during_a_strided_write_raises_no_signal(watch):
    watch(1, "truncated")


def test_a_full_disk_under_a_strided_write_is_an_error(build, compile_mpi, tmp_path):
    if os.geteuid() != 0:
        unavailable("mounting a small file system takes root")
    script = 'mount -t tmpfs -o size=128k none "$0" && exec "$1" -n 2 env TMPDIR="$0" "$2" full'
    program = compile_mpi(SPECIAL / "file_calls.c")
    private = "unshare", "--mount", "sh", "-c", script
    process.run([*private, tmp_path, build / "bin/mpiexec", program])


def test_an_aggregator_that_lacks_memory_uses_less_or_fails_with_all(watch):
    watch(3, "starved")


def test_aggregators_follow_lustres_stripes(watch):
    watch(3, "lustre", flags=AS_IF_ON_LUSTRE)


@pytest.mark.parametrize("ranks", [2, 7])
def test_every_access_works_on_a_file_system_that_is_not_local(mpiexec, compile_mpi, ranks):
    mpiexec("-n", ranks, compile_mpi(SPECIAL.with_name("file_access.c"), flags=AS_IF_ON_LUSTRE))

"""The engine's promises that show only in real processes."""

import json
import os
from pathlib import Path

import pytest

from support import process
from support.needs import unavailable

HERE = Path(__file__).parent
MIB = 1024 * 1024
WAYS = {
    "shm": [],
    "two-copies": ["--single-copy", "off"],
    "tcp": ["--transport", "tcp"],
}


@pytest.mark.parametrize("way", ["shm", "tcp"])
@pytest.mark.parametrize("size, count", [(8, 500_000), (4096, 20_000), (60_000, 2000)])
def test_a_flood_is_held_back(mpiexec, compile_mpi, way, size, count):
    # Held whole, each flood would take over 60 MiB.
    job = mpiexec("-n", 2, *WAYS[way], "--unexpected-limit", 2 * MIB,
                  compile_mpi(HERE / "flood.c"), size, count, timeout=120)
    assert int(job.stdout) < 16 * 1024


@pytest.mark.parametrize("way", ["shm", pytest.param("tcp", marks=pytest.mark.slow)])
def test_a_receiver_that_computes_gives_credit(mpiexec, compile_mpi, tmp_path, way):
    job = mpiexec("-n", 2, *WAYS[way], "--unexpected-limit", 0,
                  compile_mpi(HERE / "absent_lender.c"), tmp_path / "sent", timeout=30)
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("ranks, calls", [
    (3, ["process_vm_readv", "process_vm_writev"]),
    (3, ["process_vm_writev"]),
    (1, ["process_vm_readv"]),
    (3, ["process_vm_readv", "membarrier"]),
])
def test_calls_refused_in_mid_job_lose_nothing(mpiexec, compile_mpi, ranks, calls):
    job = mpiexec("-n", 2, compile_mpi(HERE / "refused_calls.c"), ranks, *calls)
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("ranks, refused, writers", [
    (3, [], 0), (6, [], 3), (6, ["process_vm_writev"], 0)])
def test_senders_do_the_copying_for_a_swamped_receiver(mpiexec, compile_mpi, ranks, refused,
                                                       writers):
    preload = compile_mpi(HERE / "eight_cpus.c", flags=["-shared", "-fPIC", "-Wl,--as-needed"])
    job = mpiexec("-n", ranks, "--bind-to", "none", "--tune", "shm-patience=1h,shm-swamped-from=2",
                  compile_mpi(HERE / "many_senders.c"), *refused,
                  env={"LD_PRELOAD": str(preload), "HWLOC_SYNTHETIC": "core:8 pu:1"})
    assert (job.stdout, job.stderr) == (f"{writers}\n", "")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("size, count", [(8, 64), (8, 2000), (2 * MIB, 3)])
def test_sends_arrive_while_the_sender_computes(mpiexec, compile_mpi, tmp_path, way, size, count):
    received = tmp_path / "received"
    mpiexec("-n", 2, *WAYS[way], compile_mpi(HERE / "absent_sender.c"), received, size, count)
    assert received.exists()


@pytest.mark.parametrize("way", WAYS)
def test_operations_go_on_while_every_rank_computes(mpiexec, compile_mpi, way):
    job = mpiexec("-n", 3, *WAYS[way], compile_mpi(HERE / "overlap.c"), "away")
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("way", WAYS)
def test_a_program_that_waits_at_once_sets_no_timers(mpiexec, compile_mpi, way):
    # No pause of a loaded host may pass for computing.
    tune = "overlap-absence=1m,overlap-busy-absence=1m,async-interval=1m,health-interval=1m"
    job = mpiexec("-n", 2, *WAYS[way], "--tune", tune, compile_mpi(HERE / "overlap.c"),
                  "at-once")
    assert job.stdout + job.stderr == ""


def test_memory_of_alloc_mem_is_read_without_the_sender_or_the_kernel(mpiexec, compile_mpi):
    job = mpiexec("-n", 2, *WAYS["two-copies"], compile_mpi(HERE / "given_memory.c"), timeout=30)
    assert job.stdout + job.stderr == ""


def test_shared_memory_needs_no_room_in_dev_shm(build, compile_mpi, tmp_path):
    if os.geteuid() != 0:
        unavailable("mounting a small /dev/shm takes root")
    report = tmp_path / "report.json"
    script = 'mount -t tmpfs -o size=1M tmpfs /dev/shm && "$@" && ls -A /dev/shm'
    job = process.run(["unshare", "--mount", "sh", "-c", script, "-", build / "bin/mpiexec",
                       "-n", 2, "--single-copy", "off", "--report-file", report,
                       compile_mpi(HERE / "absent_sender.c"), tmp_path / "received", 8 * MIB, 2])
    assert job.stdout + job.stderr == ""
    assert json.loads(report.read_text())["bytes"] == {"shm": 16 * MIB, "rdma": 0, "tcp": 0}


@pytest.mark.parametrize("way", ["two-copies", "tcp"])
def test_a_stopped_origin_holds_up_no_other(mpiexec, compile_mpi, way):
    job = mpiexec("-n", 3, *WAYS[way], compile_mpi(HERE / "stopped_origin.c"), timeout=30)
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("receiver", ["waits", "tests", "computes"])
def test_a_sender_stopped_in_mid_frame_holds_up_no_other(mpiexec, compile_mpi, receiver):
    job = mpiexec("-n", 3, compile_mpi(HERE / "stopped_sender.c"), receiver, timeout=30)
    assert job.stdout + job.stderr == ""

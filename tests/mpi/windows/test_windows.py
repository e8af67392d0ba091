"""Windows whose targets are away, or are reached in several ways at once."""

from pathlib import Path

import pytest

from support.needs import unavailable
from support.paths import ROOT

HERE = Path(__file__).parent
LOCAL_SSH = {"RAILMPI_SSH": f"'{ROOT / 'tests/launcher/programs/ssh'}'"}


def test_memory_from_mpi_needs_neither_its_target_nor_the_kernel(mpiexec, compile_mpi):
    program = compile_mpi(HERE / "special/absent_target.c")
    job = mpiexec("-n", 2, "--single-copy", "off", program, "mapped", timeout=30)
    assert job.stdout + job.stderr == ""


def test_a_target_on_the_same_host_need_not_run(mpiexec, compile_mpi):
    job = mpiexec("-n", 2, compile_mpi(HERE / "special/absent_target.c"), "stopped", timeout=30)
    if job.stdout == "no single copy\n":
        unavailable("the kernel refuses process_vm_readv between ranks")
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("scene", ["bystander", "locked"])
def test_a_third_rank_leaves_no_operation_waiting(mpiexec, compile_mpi, scene):
    program = compile_mpi(HERE / "special/absent_target.c")
    no_rounds = "async-target-interval=1m,async-interval=1m,health-interval=1m"
    job = mpiexec("-n", 3, "--single-copy", "off", "--tune", no_rounds, program, scene, timeout=30)
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("calls", ["process_vm_writev", "process_vm_readv process_vm_writev"])
def test_calls_refused_in_mid_epoch_lose_nothing(mpiexec, compile_mpi, calls):
    job = mpiexec("-n", 2, compile_mpi(HERE / "special/absent_target.c"), *calls.split())
    assert job.stdout + job.stderr == ""


@pytest.mark.parametrize("name", ["window_access", "window_epochs", "window_rivals"])
def test_origins_of_the_targets_host_and_of_another(mpiexec, compile_mpi, name):
    job = mpiexec("-n", 4, "--host", "a:3,b:1", compile_mpi(HERE / f"{name}.c"), env=LOCAL_SSH)
    assert job.stdout + job.stderr == ""


def test_no_byte_of_a_put_lands_twice_when_tcp_breaks(mpiexec, compile_mpi):
    program = compile_mpi(HERE / "special/broken_socket.c")
    job = mpiexec("--host", "a,b", "--transport", "tcp", program, env=LOCAL_SSH)
    if job.stdout == "too late\n":
        pytest.skip("the whole put had come before its target could look")
    assert job.stdout == ""


@pytest.mark.parametrize("tunables", ["rma-patience=0", "rma-patience=20us,rma-mailbox-limit=1G"])
@pytest.mark.parametrize("name", ["window_access", "window_rivals"])
def test_either_end_may_do_the_work(mpiexec, compile_mpi, name, tunables):
    job = mpiexec("-n", 2, "--tune", tunables, compile_mpi(HERE / f"{name}.c"))
    assert job.stdout + job.stderr == ""

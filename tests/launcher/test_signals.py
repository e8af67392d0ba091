"""A batch system's warnings, and the time to save a checkpoint."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from launcher.jobs import PROGRAMS, wait_until

RANKS = 3


def family(process):
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return [process, *(each for child in children for each in family(int(child)))]


def named(job, name):
    return [
        process
        for process in family(job.process.pid)
        if Path(f"/proc/{process}/comm").read_text().strip() == name
    ]


def launchers(job):
    ranks = named(job, "checkpoint") + named(job, "cat")
    return [process for process in family(job.process.pid) if process not in ranks]


TARGETS = {
    "mpiexec": lambda job: [job.process.pid],
    "its group": lambda job: [job.process.pid, -job.process.pid],
    "the agents": lambda job: named(job, "railmpi-agent"),
    "one agent": lambda job: named(job, "railmpi-agent")[-1:],
    "the launchers": launchers,
    "everything": lambda job: family(job.process.pid),
    "everything, children first": lambda job: family(job.process.pid)[::-1],
}


@pytest.fixture
def running(start, compile_mpi, tmp_path):
    """running(number, *words) returns a job on two hosts whose ranks wait for that signal."""

    def start_ranks(number, *words, hosts="localhost:2,far"):
        program = compile_mpi(PROGRAMS / "checkpoint.c")
        job = start("--host", hosts, *words, program, int(number), tmp_path, cwd=tmp_path)
        assert job.read_lines(RANKS) == ["ready"] * RANKS
        return job

    return start_ranks


def send(job, target, number):
    for process in TARGETS[target](job):
        os.kill(process, number)
    assert job.read_lines(RANKS) == ["signal"] * RANKS


def keeps_running(job, seconds):
    with pytest.raises(subprocess.TimeoutExpired):
        job.process.wait(seconds)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name, status", [("SIGUSR1", 0), ("SIGTERM", 143)])
def test_a_signal_reaches_every_rank_once(running, tmp_path, target, name, status):
    job = running(signal.Signals[name])
    send(job, target, signal.Signals[name])
    keeps_running(job, 0.5)
    (tmp_path / "end").touch()
    assert job.finish()[:2] == (status, "saved\n" * RANKS)


@pytest.mark.parametrize("name", ["SIGALRM", "SIGXCPU", "SIGURG", "SIGRTMAX"])
def test_other_warnings_are_passed_on_each_time(running, tmp_path, name):
    job = running(signal.Signals[name])
    for _ in range(2):
        send(job, "mpiexec", signal.Signals[name])
    (tmp_path / "end").touch()
    assert job.finish() == (0, "saved\n" * RANKS, "")


@pytest.mark.parametrize("name, status", [("SIGUSR1", 0), ("SIGTERM", 143)])
def test_a_signal_passes_relays(running, tmp_path, name, status):
    job = running(signal.Signals[name], "--fan-out", 2, hosts="a,b,c")
    send(job, "the launchers", signal.Signals[name])
    (tmp_path / "end").touch()
    assert job.finish()[:2] == (status, "saved\n" * RANKS)


@pytest.mark.parametrize("name, status", [("SIGUSR1", 0), ("SIGTERM", 143)])
def test_a_signal_does_not_take_a_wrappers_tee(running, tmp_path, name, status):
    job = running(signal.Signals[name], "sh", "-c", '"$0" "$@" | tee log$RAILMPI_RANK')
    send(job, "mpiexec", signal.Signals[name])
    (tmp_path / "end").touch()
    assert job.finish()[:2] == (status, "saved\n" * RANKS)
    assert (tmp_path / "log0").read_text() == "ready\nsignal\nsaved\n"


@pytest.mark.slow
@pytest.mark.parametrize("target", ["mpiexec", "everything, children first"])
def test_a_checkpoint_may_take_long_behind_a_wrapper(running, tmp_path, target):
    job = running(signal.SIGTERM, "sh", "-c", '"$0" "$@"; true')
    send(job, target, signal.SIGTERM)
    keeps_running(job, 8)
    (tmp_path / "end").touch()
    assert job.finish()[:2] == (143, "saved\n" * RANKS)


@pytest.mark.parametrize("name, status", [("SIGUSR1", 0), ("SIGTERM", 143)])
@pytest.mark.parametrize(
    "wrapper", ['timeout 100 "$0" "$@"; true', 'setsid "$0" "$@"; true', 'trap : EXIT; "$0" "$@"']
)
def test_a_signal_finds_the_program_behind_a_wrapper(running, tmp_path, wrapper, name, status):
    job = running(signal.Signals[name], "bash", "-c", wrapper)
    send(job, "mpiexec", signal.Signals[name])
    (tmp_path / "end").touch()
    assert job.finish()[:2] == (status, "saved\n" * RANKS)


@pytest.mark.parametrize("hosts", ["localhost:2", "localhost,far"])
@pytest.mark.parametrize("order", ["mpiexec", "rank, then mpiexec"])
def test_a_rank_saves_its_state_though_another_has_died(start, compile_mpi, hosts, order):
    job = start("--host", hosts, "--term-grace", "1h", compile_mpi(PROGRAMS / "survivor.c"))
    (mortal,) = job.read_lines(1)
    if order != "mpiexec":
        os.kill(int(mortal), signal.SIGTERM)
        wait_until(lambda: not os.path.exists(f"/proc/{mortal}"))
    job.process.terminate()
    assert job.finish()[:2] == (143, "saved\n")


def test_a_program_that_has_read_all_its_input_is_no_filter(start):
    script = "echo ready | { cat; exec sleep 600; }; true"
    job = start("-n", 1, "--term-grace", "1h", "sh", "-c", script)
    job.read_lines(1)
    job.process.terminate()
    assert job.finish()[0] == 143 and job.processes() == []


def test_the_grace_is_a_setting(running):
    job = running(signal.SIGTERM, "--term-grace", 0.5)
    send(job, "mpiexec", signal.SIGTERM)
    assert job.process.wait(20) == 143 and job.processes() == []


@pytest.mark.parametrize("second", [signal.SIGTERM, signal.SIGINT])
def test_a_second_signal_ends_the_job(running, second):
    job = running(signal.SIGTERM, "--term-grace", "1h")
    send(job, "mpiexec", signal.SIGTERM)
    job.process.send_signal(second)
    assert job.finish()[:2] == (143, "") and job.processes() == []


def test_a_rank_that_aborts_needs_no_grace(start, compile_mpi, tmp_path):
    program = compile_mpi(PROGRAMS / "checkpoint.c")
    job = start("-n", 1, "--term-grace", "1h", program, int(signal.SIGTERM), tmp_path)
    job.read_lines(1)
    job.process.terminate()
    assert job.read_lines(1) == ["signal"]
    (tmp_path / "abort").touch()
    assert job.finish()[0] == 143


def test_a_daemon_gets_no_grace(start):
    script = "(trap '' TERM; setsid sleep 600 &); echo ready; exec sleep 600"
    job = start("-n", 1, "--term-grace", "1h", "sh", "-c", script)
    job.read_lines(1)
    job.process.terminate()
    assert job.finish()[0] == 143 and job.processes() == []

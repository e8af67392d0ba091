"""railmpi status, and the same on --timeout."""

import json
import os
import signal
import socket
from pathlib import Path

import pytest

from launcher.jobs import PROGRAMS, status_field, wait_until
from support.needs import unavailable
from support.process import run

TWO_HOSTS = "--host", "localhost,far"
NOBODY = 65534


@pytest.fixture(scope="session")
def stuck(compile_mpi):
    return compile_mpi(PROGRAMS / "stuck.c")


class Watched:
    def __init__(self, build, job):
        self.job = job
        self.pid = job.process.pid
        self._command = build / "bin/railmpi", "status", self.pid

    def text(self):
        return run(self._command, check=False)

    def once(self, *states):
        """The job's status, as soon as the ranks are in these states."""
        seen = {}

        def reached():
            (job,) = json.loads(run([*self._command, "--json"], check=False).stdout)["jobs"]
            seen.update(job)
            return tuple(rank["state"] for rank in job["ranks"]) == states

        wait_until(reached)
        reached()  # Now the states have held for all of its looks.
        return seen


@pytest.fixture
def watch(build, start, stuck):
    def start_watching(*acts, options=(), ranks=None):
        ranks = ranks or len([act for act in acts if act != "reversed"])
        job = start("-n", ranks, *options, stuck, *acts)
        job.read_lines(ranks)
        return Watched(build, job)

    return start_watching


def operations(rank):
    (wait,) = rank["waits"]
    return [(wait["call"], each["kind"], each["peer"], each["tag"]) for each in wait["operations"]]


@pytest.mark.parametrize("options", [(), TWO_HOSTS], ids=["shm", "tcp"])
def test_two_ranks_that_both_receive_first_are_a_deadlock(watch, options):
    job = watch("recv", "recv", options=options)
    status = job.once("waiting", "waiting")
    assert [(d["ranks"], d["cycle"], d["certain"]) for d in status["deadlocks"]] == [
        ([0, 1], True, True)
    ]
    assert status["ranks"][0]["waits"][0]["seconds"] > 0
    assert status["traffic"]["messages"]["tcp" if options else "shm"] >= 2
    result = job.text()
    assert result.returncode == 1
    for words in (
        "Deadlock: rank 0 waits in MPI_Recv for rank 1, which waits in MPI_Recv for rank 0.",
        "receive from rank 1, tag 7, 4 B, on MPI_COMM_WORLD",
        "receive from rank 0, tag 7, 4 B, on MPI_COMM_WORLD",
    ):
        assert words in result.stdout


def test_every_kind_of_wait_is_followed_round_a_cycle(watch):
    acts = "send", "probe", "persistent", "wait", "mistag", "ibarrier"
    status = watch(*acts).once(*["waiting"] * 6)
    assert [operations(rank) for rank in status["ranks"]] == [
        [("MPI_Send", "send", 1, 7)],
        [("MPI_Probe", "probe", 2, 7)],
        [("MPI_Wait", "receive", 3, 7)],
        [("MPI_Wait", "receive", 4, 7)],
        [("MPI_Recv", "receive", 5, 7)],
        [("MPI_Wait", "collective", None, None)],
    ]
    assert [deadlock["ranks"] for deadlock in status["deadlocks"]] == [list(range(6))]
    stray = status["ranks"][5]["unmatched"][0]
    assert (stray["kind"], stray["peer"], stray["tag"], stray["bytes"]) == ("unreceived", 4, 8, 3)


def test_peers_are_world_ranks_and_names_stay_text(watch):
    job = watch("reversed", "recv", "recv", "recv")
    assert job.once(*["waiting"] * 3)["deadlocks"][0]["ranks"] == [0, 2, 1]
    assert "on back\\x1b[2Jwards" in job.text().stdout


def test_a_collective_keeps_its_name_through_the_programs_operation(watch):
    status = watch("reduce", "reduce", "reduce", "finalize").once(*["waiting"] * 4)
    assert [rank["waits"][0]["call"] for rank in status["ranks"]] == [
        *["MPI_Allreduce"] * 3, "MPI_Finalize"
    ]
    (deadlock,) = status["deadlocks"]
    assert deadlock["message"].endswith("for rank 3, which has reached MPI_Finalize")


@pytest.mark.parametrize("first", ["any", "waitany", "ibarrier"])
def test_a_cycle_that_a_computing_rank_could_break_is_no_deadlock(watch, first):
    job = watch(first, "back", "compute")
    status = job.once("waiting", "waiting", "outside")
    assert status["deadlocks"] == []
    assert job.text().returncode == 0


def test_a_deadlock_is_found_though_other_ranks_compute(watch):
    # The far rank has not acknowledged the barrier's messages, and never will.
    job = watch("recv", "back", "compute", options=("--host", "localhost:2,far"))
    status = job.once("waiting", "waiting", "outside")
    assert [deadlock["ranks"] for deadlock in status["deadlocks"]] == [[0, 1]]


def test_ranks_that_compute_or_poll_answer_too(watch):
    job = watch("recv", "any", "compute", "poll")
    wait_until(lambda: "has posted a receive from rank 0, tag 7" in job.text().stdout)
    text = job.text().stdout
    assert "running its own code; its last call was" in text
    assert "MPI_Test" in text and "Deadlock" not in text


def test_a_stopped_rank_is_named_and_answers_once_resumed(watch):
    job = watch("recv", "recv", options=TWO_HOSTS)
    process = job.once("waiting", "waiting")["ranks"][1]["pid"]
    os.kill(process, signal.SIGSTOP)
    assert job.once("waiting", "stopped")["deadlocks"] == []
    os.kill(process, signal.SIGCONT)
    assert job.once("waiting", "waiting")["deadlocks"]


def test_a_stopped_agent_or_mpiexec_holds_nothing_up(watch, request):
    job = watch("compute", "compute", options=TWO_HOSTS)
    agent = int(status_field(job.once("outside", "outside")["ranks"][1]["pid"], "PPid"))
    os.kill(agent, signal.SIGSTOP)
    # It cleans up after the job, which it cannot do while it is stopped.
    request.addfinalizer(lambda: os.kill(agent, signal.SIGCONT))
    assert "its host does not answer" in job.text().stdout
    os.kill(job.pid, signal.SIGSTOP)
    wait_until(lambda: status_field(job.pid, "State") == "T")
    result = job.text()
    assert result.returncode == 2 and "its mpiexec is stopped" in result.stderr


def test_ranks_that_talk_are_never_deadlocked(watch):
    job = watch("talk", "talk", options=TWO_HOSTS)
    for _ in range(3):
        result = job.text()
        assert result.returncode == 0 and "over tcp" in result.stdout


def test_another_thread_might_end_a_deadlock(watch):
    job = watch("threaded", "threaded")
    status = job.once("waiting", "waiting")
    assert operations(status["ranks"][0]) == [("MPI_Recv", "receive", 1, 7)]
    assert [deadlock["certain"] for deadlock in status["deadlocks"]] == [False]
    assert job.text().returncode == 0


def test_a_large_job_is_summed_up(watch):
    job = watch("recv", ranks=40)
    job.once(*["waiting"] * 40)
    text = job.text().stdout
    assert "a cycle of 40 ranks" in text and "40  waiting in MPI_Recv  0-39" in text
    assert len(text.splitlines()) < 20


def test_timeout_prints_the_status_first(mpiexec, stuck):
    result = mpiexec(*TWO_HOSTS, "--timeout", "2", stuck, "recv", check=False)
    assert result.returncode == 124
    assert "Deadlock: rank 0 waits in MPI_Recv for rank 1, which waits in MPI_Recv" in result.stderr
    assert result.stderr.endswith("railmpi: the job was ended by its --timeout of 2 s\n")


@pytest.mark.parametrize("operand", ["1", "x"])
def test_a_process_that_is_no_job_is_refused(build, operand):
    result = run([build / "bin/railmpi", "status", operand], check=False)
    assert result.returncode == 2 and operand in result.stderr and "mpiexec" in result.stderr


def test_only_the_jobs_user_gets_its_status(build, watch):
    if os.geteuid() != 0:
        unavailable("becoming another user takes root")
    job = watch("compute")
    # As root the tests have a network namespace, and so no job but this one, to themselves.
    assert f"job {job.pid} " in run([build / "bin/railmpi", "status"]).stdout
    words = Path("/proc/net/unix").read_text().split()
    (name,) = {word for word in words if word.startswith(f"@railmpi-status-0-{job.pid}-")}

    def answer_to(user):
        with socket.socket(socket.AF_UNIX) as caller:
            os.seteuid(user)
            try:
                caller.connect("\0" + name[1:])
            finally:
                os.seteuid(0)
            return caller.recv(1)

    assert answer_to(NOBODY) == b""
    assert answer_to(0) != b""

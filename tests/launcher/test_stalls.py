"""Ranks ask mpiexec whether a silent peer is only stalled."""

import json
import os
import signal

import pytest

from launcher.jobs import status_field, wait_until
from support.process import run


def by_rank(lines):
    return [int(line.split()[1]) for line in sorted(lines)]


@pytest.fixture
def start_probe(build, start):
    def start_it(*arguments):
        job = start("--host", "localhost,far:2,apart", build / "tests/launcher/stall_probe",
                    *arguments)
        return job, by_rank(job.read_lines(4))

    return start_it


def ask(job):
    job.process.stdin.write(b"\n")
    return job.read_lines(1)[0]


def test_only_the_peers_host_is_asked_and_once_for_many_questions(start_probe):
    job, processes = start_probe()
    os.kill(processes[1], signal.SIGSTOP)
    wait_until(lambda: status_field(processes[1], "State") == "T")
    assert ask(job) == "stalled 100 0"
    os.kill(processes[1], signal.SIGCONT)
    status, output, _ = job.finish()
    asker, _, neighbour, bystander = by_rank(output.splitlines())
    assert status == asker == bystander == 0 and 1 <= neighbour <= 3


def test_an_excuse_does_not_outlast_the_stall(start_probe):
    job, processes = start_probe()
    os.kill(processes[2], signal.SIGSTOP)
    wait_until(lambda: ask(job) == "stalled 0 100")
    os.kill(processes[2], signal.SIGCONT)
    wait_until(lambda: ask(job) == "stalled 0 0")


def test_a_question_and_a_status_do_not_disturb_each_other(build, start_probe):
    job, _ = start_probe("deaf")
    job.process.stdin.write(b"\n")
    status = run([build / "bin/railmpi", "status", job.process.pid, "--json"], check=False)
    _, deaf, neighbour, bystander = (
        rank["state"] for rank in json.loads(status.stdout)["jobs"][0]["ranks"]
    )
    assert deaf != neighbour == bystander
    assert job.read_lines(1) == ["stalled 100 0"]

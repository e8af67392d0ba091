"""How a rank finds its job, and what it learns and reports through it."""

import json
import os
import socket
import struct
import sys

import pytest

from launcher.jobs import PATIENCE_SECONDS
from support.paths import ROOT
from support.process import run


def test_every_rank_sees_every_card(mpiexec, probe):
    result = mpiexec("--bind-to=none", "--host", "a,b:4", "-n", 2, probe, ":", "-n", 1, probe)
    rest = f"cpus={len(os.sched_getaffinity(0))} cards: r0/hr0 r1/hr1 r2/hr1"
    assert sorted(result.stdout.splitlines()) == [
        f"rank=0 size=3 app=0 universe=5 host=a local=1 {rest}",
        f"rank=1 size=3 app=0 universe=5 host=b local=2 {rest}",
        f"rank=2 size=3 app=1 universe=5 host=b local=2 {rest}",
    ]
    assert result.stderr == ""


@pytest.mark.parametrize("binding", ["auto", "none"])
def test_ranks_get_the_topology_from_their_agent(mpiexec, compile_mpi, binding):
    program = compile_mpi(ROOT / "tests/launcher/programs/resources.c")
    cpus = max(os.sched_getaffinity(0)) + 1
    agents = {"HWLOC_SYNTHETIC": f"package:1 l2:1 core:{cpus} pu:1"}
    for kind, value in ("L2Cache", "true"), ("L3Cache", "absent"):
        rank = "env", "-u", "HWLOC_SYNTHETIC", program, f"hwloc://{kind}"
        job = mpiexec("-n", 2, "--bind-to", binding, *rank, env=agents)
        assert job.stdout == f"{value} told\n" * 2


def test_a_lone_process_finds_the_topology_itself(compile_mpi):
    program = compile_mpi(ROOT / "tests/launcher/programs/resources.c")
    pinned = "taskset", "-c", min(os.sched_getaffinity(0))
    assert run([*pinned, program, "hwloc://Core"]).stdout == "true loaded\n"


def test_local_cpus_follow_the_masks_that_wrappers_set(mpiexec, probe):
    result = mpiexec("-n", 2, "taskset", "-c", min(os.sched_getaffinity(0)), probe)
    assert result.stdout.count(" cpus=1 ") == 2


def test_a_warning_appears_once_in_a_job(mpiexec, probe):
    for result in mpiexec("--host", "a:2,b:2", probe, "warn"), run([probe, "warn"]):
        first, second = result.stderr.splitlines()
        assert "the first one" in first and "the second one" in second


def test_the_report_adds_up_all_hosts(mpiexec, probe, tmp_path):
    file = tmp_path / "report.json"
    result = mpiexec("--host", "a:2,b", "--report", "--report-file", file, probe)
    assert result.stderr.startswith("railmpi: 3 ranks on 2 hosts sent 2.9 KiB over tcp\n")
    way = {"transport": "tcp", "device": "eth0", "path": "IPv4", "to": "a"}
    assert json.loads(file.read_text()) == {
        "format": 1,
        "bytes": {"shm": 0, "rdma": 0, "tcp": 3000},
        "messages": {"shm": 0, "rdma": 0, "tcp": 30},
        "complete": True,
        "ranks": 3,
        "hosts": ["a", "b"],
        "rows": [
            {**way, "from": "a", "bytes": 2000, "messages": 20, "outages": 0, "replays": 0},
            {**way, "from": "b", "bytes": 1000, "messages": 10, "outages": 0, "replays": 0},
        ],
    }


def test_a_failed_job_leaves_no_stale_report(mpiexec, tmp_path):
    file = tmp_path / "report.json"
    file.write_text("old" * 1000)
    mpiexec("--report-file", file, "false", check=False)
    assert json.loads(file.read_text())["complete"] is False


def test_a_report_that_cannot_be_written_fails_the_job(mpiexec):
    result = mpiexec("--report-file", "/dev/full", "true", check=False)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_a_singleton_reports_too(probe, tmp_path):
    file = tmp_path / "report.json"
    result = run([probe], env={"RAILMPI_REPORT": "1", "RAILMPI_REPORT_FILE": str(file)})
    assert result.stdout.startswith("rank=0 size=1 ")
    assert result.stderr.startswith("railmpi: 1 rank on 1 host sent 1000 B over tcp\n")
    assert json.loads(file.read_text())["bytes"]["tcp"] == 1000


def test_a_wrapper_may_close_descriptors(mpiexec, misbehave):
    wrapper = "import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True, check=True)"
    result = mpiexec("-n", 2, sys.executable, "-c", wrapper, misbehave)
    assert sorted(result.stdout.splitlines()) == ["0 of 2", "1 of 2"]


def test_a_script_may_run_programs_in_turn(mpiexec, probe):
    result = mpiexec("--host", "localhost:2,far", "sh", "-c", '"$0" && "$0" && "$0"', probe)
    assert result.stdout.count(" size=3 ") == 9


@pytest.mark.parametrize("when", ["system", "system-afterwards"])
def test_a_program_that_a_rank_runs_is_a_job_of_its_own(mpiexec, misbehave, when):
    result = mpiexec("-n", 2, misbehave, when, misbehave)
    assert sorted(result.stdout.splitlines()) == ["0 of 1", "0 of 2", "1 of 2"]


def test_stray_connections_to_the_agent_harm_nothing(start, probe):
    job = start("-n", 1, "sh", "-c", 'echo $RAILMPI_AGENT; read go; exec "$0"', probe)
    ticket = bytes.fromhex(job.read_lines(1)[0])
    address = f"\0railmpi-agent-{struct.unpack_from('<Q', ticket, 8)[0]:016x}"
    wrong_password = struct.pack("<II", 0, len(ticket)) + ticket[:16] + bytes(16)
    for message in b"GET / HTTP/1.0\r\n\r\n", struct.pack("<II", 0, 0), wrong_password:
        with socket.socket(socket.AF_UNIX) as stray:
            stray.settimeout(PATIENCE_SECONDS)
            stray.connect(address)
            stray.sendall(message)
            assert stray.recv(100) == b""
    idle = [socket.socket(socket.AF_UNIX) for _ in range(100)]
    for stray in idle:
        stray.connect(address)
    status, out, err = job.finish()
    for stray in idle:
        stray.close()
    assert (status, err) == (0, "") and out.startswith("rank=0 size=1 ")

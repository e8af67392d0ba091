"""Jobs that were started apart and meet, and programs that spawn without an mpiexec."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from launcher.jobs import Job, wait_until
from support.hosts import namespace_hosts
from support.needs import unavailable
from support.process import run
from support.waiting import once_empty

SOURCE = Path(__file__).with_name("strangers.c")
ALONE = 0


@pytest.fixture(scope="module")
def program(compile_mpi):
    return compile_mpi(SOURCE)


@pytest.fixture
def start(build, program, tmp_path, monkeypatch):
    """start(ranks, *arguments) runs the program; on the way out, nothing of it may be left."""
    monkeypatch.setenv("HOME", str(tmp_path))
    jobs = []

    def start_job(ranks, *arguments, by=(), **options):
        launcher = [build / "bin/mpiexec", "-n", ranks] if ranks != ALONE else []
        jobs.append(Job([*by, *launcher, program, *arguments], cwd=tmp_path, **options))
        return jobs[-1]

    yield start_job
    left = once_empty(lambda: [process for job in jobs for process in job.processes()])
    for job in jobs:
        job.close()
    assert not left


@pytest.fixture
def hosts():
    with namespace_hosts(3) as made:
        yield made


def test_a_program_on_its_own_spawns(start):
    assert start(ALONE, "spawn", "merge").finish() == (0, "3 met\n", "")


@pytest.mark.parametrize("abi", ["mpich", "openmpi"])
def test_its_children_get_this_library(build, compile_mpi, abi):
    job = run([build / "bin/railmpi", "run", compile_mpi(SOURCE, abi=abi), "spawn", "merge"])
    assert (job.stdout, job.stderr) == ("3 met\n", "")


def test_it_may_name_any_host(start):
    assert start(ALONE, "spawn", "merge", "far").finish() == (0, "3 met\n", "")
    status, _, complaint = start(ALONE, "spawn", "merge", "down").finish()
    assert status != 0 and "MPI_ERR_SPAWN" in complaint and "No route to host" in complaint


def test_its_universe_is_the_allocation(start, monkeypatch):
    monkeypatch.setenv("LSB_MCPU_HOSTS", "localhost 3 far 4")
    assert start(ALONE, "universe").finish() == (0, "7\n", "")


def test_asking_for_the_universe_does_not_tie_it_to_the_mpiexec(start):
    job = start(ALONE, "universe", "pause", stdin=subprocess.PIPE)
    job.read_lines(1)
    (mpiexec,) = set(job.processes()) - {job.process.pid}
    os.kill(mpiexec, signal.SIGKILL)
    wait_until(lambda: len(job.processes()) == 1)
    job.process.stdin.write(b"\n")
    job.process.stdin.flush()
    assert job.finish()[::2] == (0, "")


def test_its_exit_waits_for_its_children(start, tmp_path):
    with open(tmp_path / "output", "wb") as output:
        job = start(ALONE, "spawn", "linger", stdout=output)
    assert job.process.wait(timeout=30) == 0
    assert not job.processes() and (tmp_path / "output").read_text() == "late\nlate\n"


def test_its_death_ends_its_children(start):
    job = start(ALONE, "spawn", "wait")
    job.read_lines(2)
    job.process.kill()
    assert job.finish() == (-signal.SIGKILL, "", "")


def test_the_death_of_a_child_ends_it(start):
    status, _, complaint = start(ALONE, "spawn", "crash").finish()
    assert status == 1 and "in spawned job 1, rank " in complaint and "signal 9" in complaint


def test_ranks_of_another_launcher_spawn_and_meet(start):
    if not shutil.which("mpiexec.mpich"):
        unavailable("mpiexec.mpich is not installed: run ./dev test")
    hydra = "mpiexec.mpich", "-n", 2
    server, client = start(ALONE, "spawn-and-serve", by=hydra), start(ALONE, "call", by=hydra)
    assert server.finish() == (0, "4 met\n4 met\n", "") and client.finish() == (0, "", "")


@pytest.mark.parametrize("servers, clients", [(2, 2), (ALONE, 2), (1, ALONE)])
def test_two_jobs_meet_at_a_port(start, tmp_path, servers, clients):
    server, client = start(servers, "serve"), start(clients, "call")
    assert server.finish() == (0, f"{max(servers, 1) + max(clients, 1)} met\n", "")
    assert client.finish() == (0, "", "")
    assert not (tmp_path / ".railmpi").exists()


@pytest.mark.slow
def test_two_jobs_meet_over_ucx(start, monkeypatch):
    monkeypatch.setenv("RAILMPI_TRANSPORT", "ucx")
    server, client = start(2, "serve"), start(1, "call")
    assert server.finish() == (0, "3 met\n", "") and client.finish() == (0, "", "")


def test_two_clients_meet_through_their_server_on_three_hosts(start, hosts):
    server = start(2, "serve-two", by=hosts[0])
    clients = start(ALONE, "call-and-serve", by=hosts[1]), start(2, "call", "second", by=hosts[2])
    assert server.finish() == (0, "5 met\n", "")
    assert [client.finish() for client in clients] == [(0, "", "")] * 2


def test_a_job_that_has_spawned_on_its_host_still_meets_another_host(start, hosts):
    server, client = start(1, "spawn-and-serve", by=hosts[0]), start(1, "call", by=hosts[1])
    assert server.finish() == (0, "3 met\n2 met\n", "") and client.finish() == (0, "", "")


def test_two_programs_join_over_a_socket(start):
    jobs = []
    for end in socket.socketpair():
        with end:
            jobs.append(start(ALONE, "join", end.fileno(), pass_fds=[end.fileno()]))
    assert sorted(job.finish() for job in jobs) == [(0, "", ""), (0, "2 met\n", "")]


def test_a_published_name_is_found_while_its_job_runs(start, tmp_path):
    server = start(1, "publish")
    wait_until((tmp_path / "published").exists)
    assert start(ALONE, "look-up").finish() == (0, "", "")
    assert server.finish() == (0, "2 met\n", "")
    assert not list((tmp_path / ".railmpi").iterdir())
    assert "MPI_ERR_NAME" in start(1, "look-up").finish()[2]


def test_another_run_of_the_same_command_keeps_its_names(start, tmp_path, monkeypatch):
    by_variable = "sh", "-c", 'exec "$1" -n 1 sh -c \'exec "$0" "$PART"\' "$4"', "-"
    monkeypatch.setenv("PART", "publish")
    server = start(1, by=by_variable)
    wait_until((tmp_path / "published").exists)
    monkeypatch.setenv("PART", "look-up")
    assert "MPI_ERR_NAME" in start(1, by=by_variable).finish()[2]
    server.process.terminate()


@pytest.mark.parametrize("servers, clients", [(2, 1), (ALONE, ALONE)])
def test_the_death_of_a_job_ends_the_one_connected_to_it(start, servers, clients):
    server = start(servers, "serve-and-wait")
    start(clients, "call-and-die", "connected")
    status, _, complaint = server.finish()
    assert status == 1 and "it is connected to has failed" in complaint
    assert complaint.count("\n") == 1


def test_so_does_the_death_of_its_mpiexec(start):
    server, client = start(1, "serve-and-wait"), start(1, "call-and-die", "later")
    client.read_lines(1)
    client.process.kill()
    assert server.finish()[0] == 1


@pytest.mark.parametrize("servers", [2, ALONE])
def test_a_server_outlives_a_client_that_has_disconnected(start, servers):
    server = start(servers, "serve-and-part")
    assert start(1, "call-and-die", "parted").finish()[0] == 137
    assert start(1, "call", "second").finish() == (0, "", "")
    assert server.finish() == (0, f"{max(servers, 1) + 1} met\n", "")


def test_the_port_of_a_job_that_has_ended_is_refused(start, tmp_path):
    server = start(1, "serve")
    wait_until((tmp_path / "port").exists)
    server.process.terminate()
    server.finish()
    assert "MPI_ERR_PORT" in start(1, "call").finish()[2]


def test_another_host_needs_the_users_key(start, hosts, tmp_path):
    server = start(1, "serve", by=hosts[0])
    (tmp_path / "elsewhere").mkdir()
    stranger = start(1, "call", by=[*hosts[1], "env", f"HOME={tmp_path}/elsewhere"])
    assert "it has another key" in stranger.finish()[2]

    key = tmp_path / ".railmpi/key"
    assert key.stat().st_mode & 0o077 == 0
    key.chmod(0o640)
    assert "is open to other users" in start(1, "call", by=hosts[1]).finish()[2]
    key.chmod(0o600)
    assert start(1, "call", by=hosts[1]).finish() == (0, "", "")
    assert server.finish() == (0, "2 met\n", "")


def test_another_user_who_knows_the_port_is_refused(start, build, program, tmp_path):
    if os.geteuid() != 0:
        unavailable("a second user needs root")
    server = start(1, "serve")
    wait_until((tmp_path / "port").exists)
    with tempfile.TemporaryDirectory() as name:
        # The other user may be unable to enter the checkout.
        folder = Path(name)
        folder.chmod(0o755)
        for part in "bin", "lib":
            (folder / part).mkdir()
        for source in build / "bin/mpiexec", build / "lib/libmpi_abi.so.1":
            shutil.copy(source, folder / source.relative_to(build))
        for source in program, tmp_path / "port":
            shutil.copy(source, folder)
        other = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
        variables = {"LD_PRELOAD": f"{folder}/lib/libmpi_abi.so.1", "HOME": name}
        command = *other, "env", *map("=".join, variables.items()), folder / program.name, "call"
        assert "it is another user's" in run(command, cwd=folder, check=False).stderr
    assert start(1, "call").finish() == (0, "", "")
    assert server.finish() == (0, "2 met\n", "")

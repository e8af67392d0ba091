"""mpiexec in the jobs of a real Grid Engine."""

import shutil

import pytest

from launcher.jobs import PROGRAMS
from pmi.grid_engine import HOSTS, GridEngine
from support.hosts import namespace_hosts
from support.needs import installed
from support.paths import ROOT
from support.waiting import once_empty


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    installed("lib/gridengine/sge_qmaster", "gridengine-master")
    installed("lib/gridengine/sge_execd", "gridengine-exec")
    installed("bin/qsub", "gridengine-client")
    with namespace_hosts(len(HOSTS)) as hosts:
        made = GridEngine(tmp_path_factory.mktemp("cell"), hosts)
        try:
            made.start()
            yield made
        finally:
            made.stop()


@pytest.fixture
def submit(cell, build, tmp_path):
    """submit(parallel_environment, script) returns the output of a job on all hosts."""
    odd = tmp_path / "it's $here"
    (odd / "bin").mkdir(parents=True)
    (odd / "lib").symlink_to(build / "lib")
    shutil.copy(build / "bin/mpiexec", odd / "bin")
    (odd / "bin/ssh").symlink_to(PROGRAMS / "ssh")

    def run_job(environment, script):
        preamble = f'cd {tmp_path}; PATH=$(echo "$PWD"/it*/bin):$PATH; export SSH_LOG=$PWD/logins'
        (tmp_path / "script").write_text(f"{preamble}\n{script}\n")
        options = "-sync", "y", "-j", "y", "-o", tmp_path / "output", "-pe", environment, len(HOSTS)
        job = cell.run("qsub", *options, "-N", environment, tmp_path / "script", check=False)
        output = (tmp_path / "output").read_text()
        assert job.returncode == 0, output
        return output

    return run_job


def test_agents_are_tasks_of_the_job(cell, submit, compile_mpi, tmp_path):
    # Every byte passes both ways, and each mpiexec finds the only slot of a host free again.
    (tmp_path / "bytes").write_bytes(bytes(range(256)) * 4096)
    output = submit(
        "tight",
        f"""set -e
        mpiexec hostname
        mpiexec false 2>/dev/null || true
        mpiexec --timeout 1s sleep 60 2>/dev/null || true
        mpiexec --fan-out 2 {compile_mpi(ROOT / "tests/mpi/comm/topologies.c")}
        mpiexec --host "$(sed -n '2s/ .*//p' "$PE_HOSTFILE")" cat <bytes | cmp - bytes""",
    )
    assert sorted(output.split()) == list(HOSTS) and not (tmp_path / "logins").exists()

    def unaccounted():
        records = cell.run("qacct", "-j", "tight", check=False).stdout
        return [host for host in HOSTS if host not in records]

    assert not once_empty(unaccounted)


def test_ssh_serves_where_grid_engine_controls_no_tasks(submit, tmp_path):
    warning, *output = submit("loose", "mpiexec echo x").splitlines()
    assert "accounting do not hold" in warning and "didn't accept task" in warning
    assert output == ["x"] * len(HOSTS)
    assert len((tmp_path / "logins").read_text().splitlines()) == len(HOSTS) - 1

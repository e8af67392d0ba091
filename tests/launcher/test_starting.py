"""What a rank is started with: its host, arguments, environment, directory and CPUs."""

import json
import os
import shutil
import sys

import pytest

from support.needs import unavailable
from support.process import run

WHERE = ["sh", "-c", "echo $RAILMPI_RANK/$RAILMPI_SIZE $RAILMPI_LOCAL_RANK $HOSTNAME"]
AWKWARD = ["", "a b", "'", '"', "$HOME", "`id`", "; ls", "*", "a\nb", "\\", "é", "\udcff", "a:b"]


def lines(result):
    return sorted(result.stdout.splitlines())


def test_ranks_fill_the_slots_and_wrap_round(mpiexec):
    result = mpiexec("--host", "a,b:2", "-n", 4, *WHERE)
    assert lines(result) == ["0/4 0 a", "1/4 0 b", "2/4 1 b", "3/4 1 a"]
    assert result.stderr == ""


def test_hostfile_gives_one_rank_for_each_slot(mpiexec, tmp_path):
    (tmp_path / "hosts").write_bytes(b"\xef\xbb\xbfN.east\r\n# no\r\nme@n.west\r\nn.east\r\n")
    result = mpiexec("--hostfile", tmp_path / "hosts", *WHERE)
    assert lines(result) == ["0/3 0 N.east", "1/3 1 N.east", "2/3 0 n.west"]


def test_more_hosts_than_logins_at_once(mpiexec):
    result = mpiexec("--host", ",".join(f"h{i}" for i in range(70)), *WHERE)
    assert lines(result) == sorted(f"{i}/70 0 h{i}" for i in range(70))


def test_arguments_and_variables_arrive_as_typed(mpiexec, host):
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], *map(os.getenv, 'AB')]))"
    value = "".join(AWKWARD)
    result = mpiexec(
        "--host", host, "-x", f"A=={value}", sys.executable, "-c", show, *AWKWARD, env={"B": value}
    )
    assert json.loads(result.stdout) == [AWKWARD, f"={value}", value]


def test_ssh_sees_nothing_of_the_job(mpiexec, build, tmp_path):
    log = tmp_path / "log"
    mpiexec("--host", "me@a:2,localhost", "-x", "A=b", "echo", "word", env={"SSH_LOG": str(log)})
    assert log.read_text() == f"me@a {(build / 'bin/mpiexec').resolve()} --railmpi-agent\n"


def test_an_installation_can_be_moved_to_an_awkward_path(build, tmp_path):
    prefix = tmp_path / "it's a $place!"
    for file in "bin/mpiexec", "lib/librailmpi-audit.so":
        (prefix / file).parent.mkdir(parents=True)
        shutil.copy(build / file, prefix / file)
    result = run([prefix / "bin/mpiexec", "--host", "far", "printenv", "LD_AUDIT"])
    assert (result.stdout, result.stderr) == (f"{prefix}/lib/librailmpi-audit.so\n", "")


def test_variables_of_this_host_stay_here_unless_asked_for(mpiexec):
    ours = {"HOSTNAME": "here", "SSH_AUTH_SOCK": "socket", "DISPLAY": ":1"}
    show = ["sh", "-c", "echo $HOSTNAME,$SSH_AUTH_SOCK,$DISPLAY"]
    result = mpiexec("--host", "localhost,far", "-x", "DISPLAY", *show, env=ours)
    assert lines(result) == ["far,,:1", "here,socket,:1"]


def test_flags_reach_the_ranks_and_win_over_variables(mpiexec, host):
    show = ["printenv", "RAILMPI_TRANSPORT"]
    result = mpiexec("--host", host, "--transport=tcp", *show, env={"RAILMPI_TRANSPORT": "shm"})
    assert result.stdout == "tcp\n"


def test_each_program_has_its_own_options_on_top_of_the_first(mpiexec, host, tmp_path):
    (tmp_path / "sub").mkdir()
    script = tmp_path / "show"
    script.write_text('#!/bin/sh\necho "$RAILMPI_RANK $A$B $(pwd -P)"\n')
    script.chmod(0o755)
    first = ["--host", host, "-x", "A=a", "-x", "B=b", "show"]
    result = mpiexec(*first, ":", "-x", "B=c", "--wdir", "sub", "./show", cwd=tmp_path)
    assert lines(result) == [f"0 ab {tmp_path}", f"1 ac {tmp_path}/sub"]


def test_a_host_without_our_directory_starts_elsewhere_and_says_so(mpiexec, tmp_path):
    ours = tmp_path / "only-here"
    ours.mkdir()
    ssh = f"""sh -c 'rmdir "{ours}" && cd / && exec "$0" "$@"' {os.environ["RAILMPI_SSH"]}"""
    result = mpiexec("--ssh", ssh, "--host", "far:2", "printenv", "PWD", cwd=ours)
    assert result.stdout == "/\n/\n"
    assert result.stderr.count("\n") == 1 and f"far has no directory '{ours}'" in result.stderr


def test_login_noise_is_dropped(mpiexec):
    result = mpiexec("--host", "noisy", "echo", "hello")
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_a_misplaced_option_gets_one_hint_and_goes_to_the_program(mpiexec):
    result = mpiexec("-n", 2, "echo", "--report", "--tag-output")
    assert result.stdout == "--report --tag-output\n" * 2
    assert result.stderr.count("\n") == 1 and "hint: '--report' follows" in result.stderr


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--host", "a,b:2,localhost", "nothing"], 127, "cannot run 'nothing': not found in PATH"),
        (["-n", 4, "/etc/passwd"], 126, "cannot run '/etc/passwd': Permission denied"),
        (["--wdir", "/nowhere", "echo"], 1, "cannot enter --wdir '/nowhere': No such file"),
        (["--host", "localhost,down,silent", "echo"], 1, "host down: ssh: connect to host down"),
        (["--host", "bare", "echo"], 1, "/nowhere/mpiexec: not found"),
        (["--ssh", "nothing", "--host", "a", "echo"], 1, "cannot find 'nothing' to reach a"),
        (["--ssh", "yes", "--host", "a", "echo"], 1, "its login shell does not stop printing"),
        (["--ssh", "true", "--host", "a", "echo"], 1, "host a: ssh exited with status 0"),
        (["--timeout", "0.2", "--host", "silent", "echo"], 124, "--timeout of 0.2 s"),
        (["--hostfile", "/dev/zero", "echo"], 2, "larger than 64.0 MiB"),
        (["--hostfile", "/", "echo"], 2, "cannot read the hostfile '/': Is a directory"),
        (["--report-file", "/nowhere/r", "echo"], 2, "cannot write the report to '/nowhere/r'"),
        (["--reprot", "echo"], 2, "did you mean --report?"),
        (["--cpus-per-rank", 60000, "echo"], 1, "but the job may use only"),
    ],
)
def test_a_job_that_cannot_start_gives_one_line(start, arguments, status, message):
    job = start(*arguments)
    code, out, err = job.finish()
    assert (code, out, err.count("\n")) == (status, "", 1)
    assert message in err


def test_help_and_version(build):
    assert "--hostfile FILE" in run([build / "bin/mpirun", "--help"]).stdout
    assert run([build / "bin/mpirun", "--version"]).stdout.startswith("mpiexec (RailMPI) ")


@pytest.fixture
def two_cores():
    """One hardware thread of each of two cores."""
    cores = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings") as siblings:
            cores.setdefault(siblings.read(), cpu)
    if len(cores) < 2:
        unavailable("binding needs two cores")
    return list(cores.values())[:2]


@pytest.mark.parametrize(
    "options, expected",
    [
        ([], [[0], [1]]),
        (["-n", 1], [[0, 1]]),
        (["-n", 3], [[0, 1]] * 3),
        (["--bind-to", "none"], [[0, 1]] * 2),
        (["--bind-to", "core", "-n", 3], [[0], [0], [1]]),
        (["--cpus-per-rank", 2], [[0, 1]]),
    ],
)
def test_ranks_share_the_allowed_cores(start, two_cores, options, expected):
    show = [sys.executable, "-c", "import os; print(sorted(os.sched_getaffinity(0)))"]
    job = start(*options, *show, before=["taskset", "-c", ",".join(map(str, two_cores))])
    found = sorted(map(json.loads, job.finish()[1].splitlines()))
    assert found == [[two_cores[i] for i in indices] for indices in expected]


def test_report_bindings_shows_the_real_mask(start, two_cores):
    cpu = two_cores[1]
    job = start("--report-bindings", "--host", "far", "true", before=["taskset", "-c", cpu])
    assert job.finish() == (0, "", f"railmpi: rank 0 on far is bound to CPUs {cpu}\n")


def test_many_ranks_run_under_a_low_descriptor_limit_and_keep_it(start, probe):
    script = f'"{probe}" >/dev/null && ulimit -Sn'
    job = start("-n", 128, "sh", "-c", script, before=["prlimit", "--nofile=256:1024"])
    assert job.finish() == (0, "256\n" * 128, "")


def test_too_low_a_hard_limit_is_named(start):
    status, _, err = start("-n", 128, "true", before=["prlimit", "--nofile=64"]).finish()
    assert status == 1 and "128 ranks need 408 open files, but the hard limit is 64" in err

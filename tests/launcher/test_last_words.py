"""What a rank has printed or logged is not lost with it."""

import os
import pty
import re
import subprocess
import sys

import pytest

from launcher.jobs import PATIENCE_SECONDS, PROGRAMS, wait_until
from support.process import run


@pytest.fixture(scope="module")
def last_words(compile_mpi):
    return compile_mpi(PROGRAMS / "last_words.c", flags=["-pthread"])


@pytest.fixture(autouse=True)
def buffers_as_usual(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.mark.parametrize("how", ["kill", "abort"])
def test_every_ranks_lines_arrive(start, host, last_words, how):
    _, out, _ = start("--host", f"{host}:3", last_words, how).finish()
    assert sorted(out.split()) == ["after"] * 3 + ["before"] * 3


def test_lines_arrive_in_a_file_and_on_a_terminal(start, last_words, tmp_path):
    with open(tmp_path / "out", "wb") as file:
        start("-n", 1, last_words, "early", stdout=file).finish()
    assert (tmp_path / "out").read_text() == "before\n"
    screen, terminal = pty.openpty()
    start("-n", 1, last_words, "early", stdout=terminal).finish()
    os.close(terminal)
    assert os.read(screen, 100) == b"before\r\n"
    os.close(screen)


def test_lines_arrive_from_a_foreign_binary(start, compile_mpi):
    program = compile_mpi(PROGRAMS / "last_words.c", "mpich", ["-pthread"])
    assert start("-n", 1, program, "kill").finish()[:2] == (137, "before\nafter\n")


def test_lines_arrive_from_a_program_without_mpi(start, tmp_path):
    source = '#include <stdio.h>\nint main(void) { puts("before"); __builtin_trap(); }'
    run(["cc", "-xc", "-", "-o", tmp_path / "plain"], input=source)
    assert start("-n", 1, "prlimit", "--core=0", tmp_path / "plain").finish()[1] == "before\n"


def test_lines_arrive_from_python(start):
    script = "import os; print('before', 1); os.kill(os.getpid(), 9)"
    assert start("-n", 1, sys.executable, "-c", script).finish()[:2] == (137, "before 1\n")


def test_a_signal_does_not_cut_pythons_line(start, build):
    script = f"""if True:
        import ctypes, signal
        mpi = ctypes.CDLL("{build}/lib/libmpi_abi.so.1")
        mpi.MPI_Init(None, None)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        print("x" * 20_000_000)
        signal.setitimer(signal.ITIMER_REAL, 0)
        mpi.MPI_Finalize()"""
    status, out, err = start("-n", 1, sys.executable, "-c", script).finish()
    assert (status, len(out), err) == (0, 20_000_001, "")


def test_lines_arrive_from_cxx(start, compile_mpi):
    program = compile_mpi(PROGRAMS / "last_words.cpp")
    assert start("-n", 1, program).finish()[:2] == (137, "before\nafter\n")
    assert start("-n", 1, program, "abort").finish()[:2] == (7, "before\nafter\n")


def test_fortran_loses_neither_lines_nor_files(start, compile_mpi, tmp_path):
    program = compile_mpi(PROGRAMS / "last_words.f90")
    assert start("-n", 1, program).finish()[:2] == (137, "before\n")
    start("-n", 1, "sh", "-c", '"$0" >own', program, cwd=tmp_path).finish()
    assert start("-n", 1, program, "abort", cwd=tmp_path).finish()[0] == 7
    files = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert files == {"own": "before\n", "numbered": "12\n", "new": "new\n"}


def test_a_buffer_that_the_user_chose_is_kept(start, last_words):
    assert start("-n", 1, "stdbuf", "-o1M", last_words, "early").finish()[1] == ""


def test_ranks_see_no_terminal(mpiexec):
    assert mpiexec("-n", 1, "sh", "-c", "echo text | gzip | gunzip; [ ! -t 1 ]").stdout == "text\n"


@pytest.mark.parametrize("how", ["abort", "error", "late"])
def test_an_abort_flushes_files_past_a_locked_stream(start, last_words, tmp_path, how):
    status, _, err = start("-n", 2, last_words, how, "log", cwd=tmp_path).finish()
    assert status != 0 and "rank 1" in err
    assert (tmp_path / "log").read_text() == "why it gave up\n"


@pytest.mark.parametrize(
    "wrapper",
    ['"$0" $1 | sed s/^/x/ | tee log$$', 'exec > >(sed s/^/x/ | tee log$$); exec "$0" $1'],
)
@pytest.mark.parametrize("how", ["kill", "abort"])
def test_a_fault_does_not_cut_a_wrappers_log(start, last_words, tmp_path, wrapper, how):
    _, out, _ = start("-n", 2, "bash", "-c", wrapper, last_words, how, cwd=tmp_path).finish()
    assert sorted(out.split()) == ["xafter"] * 2 + ["xbefore"] * 2
    assert [log.read_text() for log in tmp_path.iterdir()] == ["xbefore\nxafter\n"] * 2


@pytest.mark.slow
def test_a_fault_does_not_cut_a_slow_filter(start, last_words):
    wrapper = '"$0" abort | while read line; do sleep 3; echo $line; done'
    assert start("-n", 1, "sh", "-c", wrapper, last_words).finish()[:2] == (7, "before\nafter\n")


def test_a_slow_filter_outlasts_a_daemon(start):
    # The filter cannot go on before the daemon, which holds its input open, has been killed.
    job = start("-n", 1, "bash", "-c", "exec > >(cat; sleep 0.3; echo end); sleep 600 & echo one")
    assert job.finish() == (0, "one\nend\n", "")
    assert job.processes() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrapper", ["exec > >(sed s/^/{0}/ | cat); seq 20000", "seq -f {0}%g 20000 &"]
)
def test_a_slow_reader_cuts_nothing_short(start, host, wrapper):
    job = start("--host", host, "bash", "-c", wrapper.format("x" * 200))
    with pytest.raises(subprocess.TimeoutExpired):
        job.process.wait(3)
    status, out, _ = job.finish()
    assert (status, out.count("\n")) == (0, 20000)


@pytest.mark.parametrize(
    "daemon",
    [
        "while :; do echo tick; sleep 0.05; done | cat",
        pytest.param("yes", marks=pytest.mark.slow),
        pytest.param("true | sleep 600", marks=pytest.mark.slow),
    ],
)
def test_a_daemon_that_holds_the_output_does_not_keep_the_job(start, daemon):
    with open(os.devnull, "wb") as nowhere:
        job = start("-n", 1, "sh", "-c", f"{daemon} &", stdout=nowhere)
    assert job.process.wait(PATIENCE_SECONDS) == 0
    wait_until(lambda: not job.processes())


@pytest.mark.slow
@pytest.mark.parametrize(
    "daemon", ["echo unread | sleep 600", "true | yes | while read line; do sleep 0.05; done"]
)
def test_a_filter_that_never_ends_is_named(start, daemon):
    job = start("-n", 1, "sh", "-c", f"{daemon} &")
    assert job.process.wait(4 * PATIENCE_SECONDS) == 0
    assert re.search("killed '(sleep|sh|yes)', which the ranks left at the end of", job.finish()[2])

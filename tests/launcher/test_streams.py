"""Standard input, output and error."""

import collections
import os
import pty
import random
import select
import signal
import sys

import pytest

from launcher.jobs import PATIENCE_SECONDS, status_field, wait_until


def test_binary_input_goes_to_rank_zero_and_comes_back_exactly(mpiexec, host):
    data = os.fsdecode(random.Random(1).randbytes(3_000_000))
    assert mpiexec("--host", f"{host}:2", "cat", input=data).stdout == data


def test_the_two_streams_stay_apart_and_gain_no_newline(mpiexec, host):
    result = mpiexec("--host", host, "sh", "-c", r"printf 'a\r\nb'; printf c >&2")
    assert (result.stdout, result.stderr) == ("a\r\nb", "c")


@pytest.mark.parametrize("length, count", [(70, 20000), (300_000, 5)])
def test_lines_of_different_ranks_do_not_mix(mpiexec, length, count):
    # awk writes through stdio, whose blocks end in mid-line.
    program = f"""BEGIN {{
        line = ENVIRON["RAILMPI_RANK"]
        while (length(line) < {length}) line = line line
        for (i = 0; i < {count}; ++i) print substr(line, 1, {length}) }}"""
    result = mpiexec("--host", "localhost:2,far:2", "awk", program)
    expected = {str(rank) * length: count for rank in range(4)}
    assert collections.Counter(result.stdout.splitlines()) == expected


def test_a_prompt_appears_before_its_answer(start, host):
    script = '[ $RAILMPI_RANK = 1 ] || { printf "name? "; read name; echo "hello $name"; }'
    job = start("--host", f"{host}:2", "sh", "-c", script)
    assert job.read(6) == b"name? "
    job.process.stdin.write(b"you\n")
    assert job.finish() == (0, "hello you\n", "")


def test_tags_begin_every_line(mpiexec):
    result = mpiexec("-n", 2, "--tag-output", "sh", "-c", r"printf 'a\n\nb'; echo c >&2")
    expected = [f"[{rank}] {text}" for rank in (0, 1) for text in ("", "a", "b")]
    assert sorted(result.stdout.splitlines()) == expected
    assert sorted(result.stderr.splitlines()) == ["[0] c", "[1] c"]


def test_output_of_a_wrappers_last_child_is_kept(mpiexec):
    assert mpiexec("-n", 1, "sh", "-c", "(sleep 0.1; echo late) &").stdout == "late\n"


def write_until_blocked(fd, limit):
    os.set_blocking(fd, False)
    written = 0
    while written < limit and select.select([], [fd], [], 0.3)[1]:
        written += os.write(fd, bytes(65536))
    return written


def test_a_stalled_reader_holds_back_the_whole_pipeline(start, host):
    job = start("--host", host, "cat")
    job.process.stdin.write(b"x")
    job.read(1)
    written = write_until_blocked(job.process.stdin.fileno(), 64 << 20)
    assert written < 8 << 20
    assert job.finish() == (0, "\0" * written, "")


def test_a_stalled_reader_does_not_keep_an_interrupted_job(start, host):
    job = start("--host", f"{host}:2", "--term-grace", 1, "yes")
    job.read(2)
    job.process.terminate()
    assert job.process.wait(PATIENCE_SECONDS) == 143
    assert job.processes() == []


def test_unread_input_does_not_keep_the_job(start, host):
    assert start("--host", host, "true").process.wait(PATIENCE_SECONDS) == 0


def test_a_closed_output_ends_the_job_quietly(start, host):
    job = start("--host", f"{host}:2", "yes")
    job.read(2)
    job.process.stdout.close()
    assert job.process.wait(PATIENCE_SECONDS) == 141
    assert (job.process.stderr.read(), job.processes()) == (b"", [])


def test_a_full_disk_is_an_error(start):
    with open("/dev/full", "wb") as full:
        status, _, err = start("-n", 1, "echo", "result", stdout=full).finish()
    assert status == 1
    assert err == "railmpi: cannot write to standard output: No space left on device\n"


def test_closed_standard_descriptors_are_harmless(start):
    close_two = ["sh", "-c", '"$@" <&- >&-', ""]
    job = start("-n", 2, "sh", "-c", "cat; echo a; echo b >&2", before=close_two)
    assert job.finish() == (0, "", "b\nb\n")


# A shell's job control: start in the background, and bring to the foreground on SIGUSR1.
SHELL = """
import fcntl, os, signal, subprocess, sys, termios
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
job = subprocess.Popen(sys.argv[1:], process_group=0)
print(job.pid, flush=True)
signal.sigwait([signal.SIGUSR1])
os.tcsetpgrp(0, job.pid)
sys.exit(job.wait())
"""


def test_in_the_background_it_leaves_the_terminal_alone(start):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"typed\n")
    rank = ["sh", "-c", "sleep 0.2; echo running; head -1"]
    job = start("-n", 1, *rank, before=[sys.executable, "-c", SHELL], stdin=terminal)
    process, _ = job.read_lines(2)
    wait_until(lambda: status_field(int(process), "State") == "S")
    job.process.send_signal(signal.SIGUSR1)
    assert job.finish() == (0, "typed\n", "")
    os.close(keyboard)
    os.close(terminal)

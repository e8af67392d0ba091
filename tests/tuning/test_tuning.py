"""Tunables and the debug log, as docs/tuning.md describes them."""

import json
import re
from pathlib import Path

import pytest

from support import process
from support.paths import ROOT

LOG_LINE = re.compile(r"railmpi: \[rank (\d+) \d+\.\d{6} (\w+)\] \S.*")


@pytest.fixture(scope="module")
def tune(compile_mpi):
    return compile_mpi(Path(__file__).with_name("tune.c"))


@pytest.fixture
def info(build):
    return lambda *args, **options: process.run(
        [build / "bin/railmpi", "info", "--tunables", *args], **options).stdout


def test_info_lists_values_ranges_and_what_ranks_must_share(info):
    text = info("--tune", "replay-window=64")
    assert re.search(r"^ *shm-eager-limit +63K +64\.\.63K +The largest", text, re.MULTILINE)
    assert re.search(r"^ *replay-window \* +64 \(default 128\) +8\.\.512 ", text, re.MULTILINE)
    assert "may change between releases" in text


def test_sources_add_up_and_the_stronger_wins(info, tmp_path):
    (tmp_path / "railmpi.conf").write_text("tune = spin-time=1us, yield-time=1us\n")
    env = {"XDG_CONFIG_HOME": str(tmp_path), "RAILMPI_TUNE": "yield-time=2us,bundle-hold=2us"}
    flags = "--tune", "bundle-hold=3us", "--tune", "stripe-from=1M"
    rows = json.loads(info("--json", *flags, env=env))["tunables"]
    assert {row["name"]: row["value"] for row in rows if row["value"] != row["default"]} == {
        "spin-time": "1us", "yield-time": "2us", "bundle-hold": "3us", "stripe-from": "1M"}


@pytest.mark.parametrize("flags, variable, written, expected", [
    ((), "", (), "63K"),
    ((), "shm-eager-limit=2K", (), "2K"),
    (("--tune", "spin-time=0"), "shm-eager-limit=2K", (), "2K"),
    (("--tune", "shm-eager-limit=1K", "--tune", "spin-time=0"), "shm-eager-limit=2K", (), "1K"),
    (("--tune", "shm-eager-limit=1K"), "", ("512",), "512"),
])
def test_a_value_reaches_the_ranks(mpiexec, tune, flags, variable, written, expected):
    job = mpiexec("-n", 2, *flags, tune, "shm-eager-limit", *written,
                  env={"RAILMPI_TUNE": variable})
    assert (job.stdout, job.stderr) == (f"{expected}\n", "")


def test_a_flag_does_not_carry_the_launchers_config_file_to_other_hosts(mpiexec, tmp_path):
    (tmp_path / "railmpi.conf").write_text("tune = spin-time=1us\n")
    env = {"XDG_CONFIG_HOME": str(tmp_path), "RAILMPI_TUNE": "yield-time=0"}
    job = mpiexec("-n", 1, "--tune", "bundle-size=0", "printenv", "RAILMPI_TUNE", env=env)
    assert job.stdout == "yield-time=0,bundle-size=0\n"


@pytest.mark.parametrize("assignment, complaint", [
    ("shm-eagre-limit=1K", "did you mean shm-eager-limit?"),
    ("shm-eager-limit=1M", "the range is 64 to 63K"),
])
def test_a_mistake_stops_the_job_before_it_starts(mpiexec, assignment, complaint):
    by_flag = mpiexec("--tune", assignment, "echo", "ran", check=False)
    by_variable = mpiexec("echo", "ran", env={"RAILMPI_TUNE": assignment}, check=False)
    for job, source in (by_flag, "--tune"), (by_variable, "RAILMPI_TUNE"):
        assert job.returncode != 0 and job.stdout == ""
        assert complaint in job.stderr and source in job.stderr


def test_ranks_may_differ_only_where_that_is_safe(mpiexec, tune):
    def run_with_second_rank_at(name, value):
        return mpiexec("-n", 1, tune, name, ":", "-n", 1, tune, name, value, check=False)

    assert run_with_second_rank_at("shm-eager-limit", "64").returncode == 0
    job = run_with_second_rank_at("allreduce-algorithm", "rabenseifner")
    assert job.returncode != 0 and "differ in tunables that must agree" in job.stderr


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_messages_of_all_sizes_arrive_at_the_lowest_limits(mpiexec, compile_mpi, transport):
    least = ("shm-eager-limit=64,shm-fragment-size=16K,net-eager-limit=64,zero-copy-from=1,"
             "bundle-size=0,replay-window=8,replay-small-slots=64,replay-large-slots=4")
    program = compile_mpi(ROOT / "tests/mpi/p2p/p2p_sizes.c")
    job = mpiexec("-n", 2, "--transport", transport, "--tune", least, program)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("tunables", [
    "shm-patience=0", "shm-copy=single", "shm-copy=pipelined", "shm-copy=past-cache",
    "shm-prefix=0,shm-heap-size=0", "shm-prefix=1M,shm-fragment-size=16K,shm-eager-limit=64"])
def test_large_messages_cross_a_host_in_every_way(mpiexec, compile_mpi, tunables):
    job = mpiexec("-n", 2, "--tune", tunables, compile_mpi(ROOT / "tests/mpi/p2p/p2p_memory.c"))
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("subjects", ["rails", "peers,rails"])
def test_each_rank_logs_the_chosen_subjects(mpiexec, tune, subjects):
    job = mpiexec("-n", 2, "--transport", "tcp", "--log", subjects, tune, "spin-time")
    lines = [LOG_LINE.fullmatch(line) for line in job.stderr.splitlines()]
    assert all(lines)
    assert {line.groups() for line in lines} == {
        (rank, subject) for rank in "01" for subject in subjects.split(",")}
    assert "connected to rank 1 by TCP on lo" in job.stderr

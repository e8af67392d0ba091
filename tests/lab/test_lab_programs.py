"""Real programs, and the MPI tests, run over RDMA between the guests."""

from functools import partial
from pathlib import Path

import pytest

from binaries.applications import check_hpcc, check_lammps
from binaries.programs import check_imb, check_netpipe
from mpi.programs import PROGRAMS
from support.paths import BUILD
from support.rivals import RIVALS, RIVALS_SOURCE, make_rivals

MIB = 1 << 20
TWO_GUESTS = "--host", "host1,host2", "-n", 2
PARALLEL_PROGRAMS = [program for program in PROGRAMS if program.ranks[0] > 1]


def test_netpipe(lab, report):
    run = partial(lab.mpiexec, *TWO_GUESTS, *report.option)
    payload = check_netpipe(run, lab.share, MIB)
    assert list(report.bytes()) == ["rdma"]
    assert report.bytes()["rdma"] >= payload


def test_imb(lab, report):
    run = partial(lab.mpiexec, *TWO_GUESTS, *report.option, timeout=240)
    payload = check_imb(run, lab.share, [0, 8, 4096, MIB // 4])
    assert list(report.bytes()) == ["rdma"]
    assert report.bytes()["rdma"] >= payload


# Whatever its input, hpcc sends gigabytes around its rings, which takes SoftRoCE minutes.
@pytest.mark.parametrize("check", [check_hpcc, check_lammps], ids=["hpcc", "lammps"])
def test_application(lab, report, check):
    options = "--host", "host1:2,host2:2", "--require", "rdma", *report.option
    check(partial(lab.mpiexec, *options, timeout=1800), lab.share)
    assert set(report.bytes()) == {"shm", "rdma"}


@pytest.mark.parametrize("program", PARALLEL_PROGRAMS, ids=lambda program: program.name)
def test_mpi_program(lab, compile_for_lab, report, program):
    ranks = program.ranks[0]
    binary = compile_for_lab(program.source, flags=("-O1", "-pthread"))
    half = ranks // 2
    hosts = f"host1:{half},host2:{ranks - half}"
    result = lab.mpiexec("--host", hosts, "--require", "rdma", *report.option, binary, timeout=240)
    assert (result.stdout, result.stderr) == ("", "")
    if report.bytes():  # A few programs send nothing.
        assert set(report.bytes()) - {"shm"} == {"rdma"}


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_program_has_its_own_libibverbs(lab, compile_for_lab, report, when):
    folder = lab.share / f"rivals-{when}"
    folder.mkdir()
    make_rivals(folder)
    program = compile_for_lab(RIVALS_SOURCE)
    search = "env", f"LD_LIBRARY_PATH={folder}"
    assert lab.mpiexec(*TWO_GUESTS, *report.option, *search, program, when, *RIVALS).stderr == ""
    assert list(report.bytes()) == ["rdma"]


def test_jobs_that_were_started_apart_meet(lab, compile_for_lab, report):
    program = compile_for_lab(Path(__file__).parents[1] / "dynamic/strangers.c")
    # Both mpiexec commands are on the first guest, and the client's ranks on the second.
    script = """cd "$(mktemp -d -p "$1")" || exit
        "$2" --require rdma --host host1:2 "$4" "$5" "$3" serve &
        until [ -e port ]; do sleep 0.1; done
        "$2" --require rdma --host host2:2 "$3" call && wait $!"""
    words = lab.share, BUILD / "bin/mpiexec", program, *report.option
    result = lab.guests[0].run("sh", "-c", script, "-", *words, timeout=120)
    assert (result.stdout, result.stderr) == ("4 met\n", "")
    assert report.bytes()["rdma"] >= 4 * 300_000


def test_yama_allows_single_copy_behind_wrappers(lab, compile_for_lab):
    program = compile_for_lab(Path(__file__).with_name("traceable.c"))
    guest, scope = lab.guests[0], "/proc/sys/kernel/yama/ptrace_scope"
    before = guest.administer(f"cat {scope}; echo 1 >{scope}").strip()
    wrapper = "sh", "-c", '"$@"; exit', "wrapper"
    try:
        assert lab.mpiexec("-n", 2, *wrapper, *wrapper, program).stderr == ""
    finally:
        guest.administer(f"echo {before} >{scope}")

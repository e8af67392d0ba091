"""The collectives by hosts. A stand-in for ssh makes this host pass for several."""

import re
from pathlib import Path

import pytest

from support.paths import ROOT

PROGRAMS = [
    "collectives/collective_movement",
    "collectives/collective_reductions",
    "collectives/collective_requests",
    "collectives/busy_communicators",
    "comm/new_communicators",
]
LAYOUTS = {"in-blocks": ["-n", 5, "--host", "a:3,b:2"], "in-turn": ["-n", 4, "--host", "a,b"]}
SSH = {"RAILMPI_SSH": f"'{ROOT / 'tests/launcher/programs/ssh'}'"}
# So few ranks then pack their hosts' blocks as thousands would.
AS_IF_MANY = "by-hosts-ranks=2,by-hosts-bruck-limit=0,by-hosts-sparse=0,by-hosts-memory=8K"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_across_hosts(mpiexec, compile_mpi, name, layout):
    program = compile_mpi(Path(__file__).parent / f"{name}.c")
    job = mpiexec(*LAYOUTS[layout], program, env=SSH)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "name",
    ["collective_movement", "collective_reductions", "collective_requests", "varying_requests"],
)
def test_blocks_packed_by_hosts(mpiexec, compile_mpi, name, layout):
    program = compile_mpi(Path(__file__).parent / "collectives" / f"{name}.c")
    job = mpiexec(*LAYOUTS[layout], "--tune", f"{AS_IF_MANY},board-after=3", program, env=SSH)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("board_after", [0, 5, 1000])
def test_generous_counts(mpiexec, compile_mpi, board_after):
    program = compile_mpi(Path(__file__).parent / "collectives/generous_counts.c")
    options = "--host", "a:4,b:1,c:2,d:1", "--tune", f"board-after={board_after},{AS_IF_MANY}"
    job = mpiexec(*options, program, env=SSH)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("hosts, ranks, limit", [("a:3,b:1,c:3", 7, "1G"), ("a,b", 6, "300")])
def test_an_aggregator_hears_of_small_pieces_from_hosts(mpiexec, compile_mpi, hosts, ranks, limit):
    program = compile_mpi(Path(__file__).with_name("file_access.c"))
    options = "--tune", f"by-hosts-ranks=2,file-by-hosts-limit={limit}", "--log", "collective"
    env = {**SSH, "HOSTS_SHARE_FILES": "1"}
    log = mpiexec("-n", ranks, "--host", hosts, *options, program, env=env).stderr
    rounds = re.findall(r"an aggregator hears from (\d+) ranks alone and (\d+) hosts", log)
    assert max(int(bundles) for _, bundles in rounds) == len(hosts.split(","))
    # Where the bundles would not fit, all go alone.
    assert any(alone != "0" and bundles != "0" for alone, bundles in rounds) == (limit == "300")


def test_hosts_that_pack_pieces_use_less_memory_if_a_rank_lacks_it(mpiexec, compile_mpi):
    program = compile_mpi(Path(__file__).with_name("special") / "file_calls.c")
    options = "--host", "a:2,b:2", "--tune", "by-hosts-ranks=2"
    mpiexec("-n", 4, *options, program, "starved", env={**SSH, "HOSTS_SHARE_FILES": "1"})


def test_what_all_ranks_read_is_not_copied_for_each(mpiexec, compile_mpi):
    program = compile_mpi(Path(__file__).with_name("special") / "file_calls.c")
    options = "--host", "a:2,b:2", "--tune", "by-hosts-ranks=2", "--log", "collective"
    job = mpiexec("-n", 4, *options, program, "header", env={**SSH, "HOSTS_SHARE_FILES": "1"})
    assert re.findall(r"hears from (\d+) ranks alone and (\d+) hosts", job.stderr) == [("4", "0")]

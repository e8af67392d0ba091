"""Counts the instructions of an 8-byte message over RDMA, as counted_path.c describes."""

from pathlib import Path
from typing import NamedTuple

from lab.cluster import Lab
from lab.topology import RAILS
from support.compiler import Compiler
from support.instructions import instructions_by_file


class Count(NamedTuple):
    ours: float
    other_libraries: float
    work_requests: float


def count_instructions(lab: Lab, stretch: str) -> Count:
    folder = lab.share / f"counted-{stretch}"
    # The library looks libibverbs' functions up by name, so the program must export its own.
    source = Path(__file__).with_name("counted_path.c")
    program = Compiler(folder)(source, flags=("-O2", "-rdynamic"))
    profile = lab.share / f"profile-{stretch}"
    callgrind = (
        "valgrind", "--quiet", "--tool=callgrind", "--collect-atstart=no", "--compress-strings=no",
        "--compress-pos=no", f"--callgrind-out-file={profile}",
    )
    one_rail = "--host", "host1,host2", "--require", "rdma", "--device", str(RAILS[0].device)
    job = "-n", 1, *callgrind, program, stretch, ":", "-n", 1, program
    stretches, requests = map(float, lab.mpiexec(*one_rail, *job, timeout=600).stdout.split())
    counts = instructions_by_file(profile.read_text())
    del counts[program.name]
    ours = counts.pop("libmpi_abi.so.1")
    return Count(ours / stretches, counts.total() / stretches, requests)

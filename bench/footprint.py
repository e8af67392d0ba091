"""Memory and instructions, and how they grow with the job."""

import re
from collections.abc import Callable
from functools import partial

from bench.libraries import Mpi, Placement
from bench.session import Session, show
from lab.topology import RAILS

JOB_SIZES = 2, 8, 32, 64, 128
# Rounds and message sizes, for programs/footprint.c. The program's own buffers take up to 2 MiB.
PAIR_TRAFFIC = 100, 8, 4096, 65536, 1 << 20
ALL_TO_ALL_TRAFFIC = 40, 8, 4096, 32768


def show_growth(unit: str, measure: Callable[[int], float]) -> None:
    """Counts hardly vary, so each is taken once. It is compared with that of the size before."""
    before: dict[str, list[float]] = {}
    for ranks in JOB_SIZES:
        figure = measure(ranks)
        show(f"{ranks} ranks", unit, {"RailMPI": [figure], **before})
        before = {f"at {ranks} ranks": [figure]}


def shared_memory(session: Session) -> None:
    """shared memory that is resident after every pair of ranks has talked"""
    mpi = session.railmpi

    def measure(ranks: int) -> float:
        _, total = mpi.run("-n", ranks, mpi.program("footprint"), *ALL_TO_ALL_TRAFFIC).split()
        return float(total) * 1024 / ranks

    show_growth("KiB per rank", measure)


def idle_poll(session: Session) -> None:
    """an MPI_Iprobe that finds nothing, after every pair of ranks has talked"""
    program, profile = session.railmpi.program("idle_poll"), session.folder / "callgrind.out"
    callgrind = (
        "valgrind", "--quiet", "--tool=callgrind", "--toggle-collect=counted_polls",
        f"--callgrind-out-file={profile}",
    )

    def measure(ranks: int) -> float:
        polls = session.railmpi.run("-n", 1, *callgrind, program, ":", "-n", ranks - 1, program)
        (instructions,) = re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
        return int(instructions) / int(polls)

    show_growth("instructions", measure)


def rank_memory(session: Session) -> None:
    """the resident set of a rank in a job of two, after messages of up to 1 MiB"""

    def on_one_host(placement: Placement, mpi: Mpi) -> float:
        output = mpi.run("-n", 2, mpi.program("footprint"), *PAIR_TRAFFIC, placement=placement)
        return float(output.split()[0])

    def in_the_lab(*devices: str) -> float:
        program = session.railmpi_in_lab.program("footprint")
        options = "--host", "host1,host2", "--require", "rdma", *devices
        return float(session.lab.mpiexec(*options, program, *PAIR_TRAFFIC).stdout.split()[0])

    session.against_intel("shared memory", "MiB", partial(on_one_host, "shm"))
    session.against_intel("TCP", "MiB", partial(on_one_host, "tcp"))
    one_rail = partial(in_the_lab, "--device", str(RAILS[0].device))
    session.compare("RDMA", "MiB", {"two rails": in_the_lab, "one rail": one_rail})

"""Speed on one host."""

import os
from functools import partial

from bench.session import Mpi, Session
from support import imb


def pingpong(session: Session) -> None:
    """IMB PingPong on shared memory: one binary, started by each MPI's mpiexec"""

    def measure(size: int, repetitions: int, mpi: Mpi) -> float:
        # The first row also pays for warming up, and IMB prints only two decimals of the time.
        lengths = session.folder / "lengths.txt"
        lengths.write_text(f"{size}\n{size}\n")
        options = "-msglen", lengths, "-iter", repetitions, "-iter_policy", "off"
        output = mpi.run("-n", 2, imb.PROGRAM, "PingPong", *options)
        *_, bytes_per_microsecond = imb.tables(output)["PingPong"][-1]
        return size / bytes_per_microsecond

    session.against_intel("8 B", "us", partial(measure, 8, 500_000))
    session.against_intel("1 MiB", "us", partial(measure, 1 << 20, 2000))


def barrier(session: Session) -> None:
    """a barrier with more ranks than cores"""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))

    def measure(mpi: Mpi) -> float:
        return float(mpi.run("-n", 8, mpi.program("barrier"), cpus=cpus))

    session.against_intel("8 ranks, 2 cores", "us", measure)

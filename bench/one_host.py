"""Speed on one host."""

import os
from collections import defaultdict
from functools import partial

from bench.session import Mpi, Session, show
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


def sizes(session: Session) -> None:
    """IMB PingPong on shared memory from 0 B to 64 MiB, with reused buffers and with cold ones"""
    contenders: list[Mpi] = [session.railmpi, session.intel]
    ways: dict[str, list[str]] = {"reused": [], "cold": ["-off_cache", "64,64"]}
    for buffers, options in ways.items():
        times: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _ in range(session.rounds):
            for mpi in contenders:
                every_size = "-msglog", "26", "-iter", "10000,200"
                output = mpi.run("-n", 2, imb.PROGRAM, "PingPong", *every_size, *options)
                for size, _, microseconds, _ in imb.tables(output)["PingPong"]:
                    times[int(size)][mpi.name].append(microseconds)
        for length, samples in times.items():
            show(f"{length} B, {buffers}", "us", samples)


def barrier(session: Session) -> None:
    """a barrier with more ranks than cores"""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))

    def measure(mpi: Mpi) -> float:
        return float(mpi.run("-n", 8, mpi.program("barrier"), cpus=cpus))

    session.against_intel("8 ranks, 2 cores", "us", measure)

"""PingPong of the Intel MPI Benchmarks at every size."""

from collections import defaultdict

from bench.session import Session, show
from support import imb


def sizes(session: Session) -> None:
    """IMB PingPong on shared memory from 0 B to 64 MiB, with reused buffers and with cold ones"""
    contenders = session.railmpi, session.intel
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

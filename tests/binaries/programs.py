"""Programs that others built against another MPI, and what a good run of each looks like.

`run(*command)` starts a job of two ranks or more and returns its result. Each check returns the
least number of bytes that the job must have moved.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from support import imb
from support.needs import installed, unavailable
from support.process import Result

Run = Callable[..., Result]
IMB_BENCHMARKS = {
    "PingPong", "PingPing", "Sendrecv", "Exchange", "Allreduce", "Reduce", "Reduce_local",
    "Reduce_scatter", "Reduce_scatter_block", "Allgather", "Allgatherv", "Gather", "Gatherv",
    "Scatter", "Scatterv", "Alltoall", "Alltoallv", "Bcast", "Barrier",
}


class Suite(NamedTuple):
    """One of Intel's other programs: the options of a short run, and what it runs on 4 ranks."""

    options: str
    benchmarks: str


IMB_SUITES = {
    "IMB-NBC": Suite(
        "-msglog 15:16 -iter 2",
        "Ibcast Iallgather Iallgatherv Igather Igatherv Iscatter Iscatterv Ialltoall Ialltoallv "
        "Ireduce Ireduce_scatter Iallreduce Ibarrier",
    ),
    "IMB-RMA": Suite(
        "-msglog 15:16 -iter 2",
        "Unidir_put Bidir_put Unidir_get Bidir_get Put_local Put_all_local One_put_all All_put_all "
        "One_get_all All_get_all Exchange_put Exchange_get Accumulate Get_accumulate Fetch_and_op "
        "Compare_and_swap Truly_passive_put",
    ),
    "IMB-P2P": Suite(
        "-msglog 3:16 -iter 2 -pause 0",
        "PingPong PingPing Unirandom Birandom Corandom Stencil2D SendRecv_Replace",
    ),
    "IMB-MT": Suite(
        "-thread_level multiple -count 2,20000 -repeat 2 -warmup 1 -check on",
        "PingPongMT PingPingMT SendRecvMT ExchangeMT UniBandMT BiBandMT BarrierMT BcastMT ReduceMT "
        "AllReduceMT",
    ),
}


def check_netpipe(run: Run, folder: Path, largest: int, mpi: str = "mpich2") -> int:
    """With -i, NetPIPE compares every byte that it receives."""
    program = installed(f"bin/NP{mpi}", f"netpipe-{mpi}")
    repeats = 3
    result = run(program, "-i", "-n", repeats, "-u", largest, "-o", folder / "netpipe.out")
    rows = re.findall(r"^ *\d+: +(\d+) bytes +\d+ times --> +(.*)$", result.stderr, re.MULTILINE)
    assert {verdict for _, verdict in rows} == {"Integrity check passed"}, result.stderr
    sizes = [int(size) for size, _ in rows]
    assert max(sizes) > largest // 2
    assert "railmpi" not in result.stderr.lower()
    return 2 * repeats * sum(sizes)


def check_imb(run: Run, folder: Path, sizes: list[int]) -> int:
    """Runs every benchmark that IMB-MPI1 runs by default."""
    if not imb.PROGRAM.exists():
        unavailable(imb.ABSENT)
    lengths = folder / "lengths.txt"
    lengths.write_text("".join(f"{size}\n" for size in sizes))
    lengths.chmod(0o644)
    result = run(imb.PROGRAM, "-msglen", lengths, "-iter", 2)
    assert result.stderr == ""
    assert "All processes entering MPI_Finalize" in result.stdout
    tables = imb.tables(result.stdout)
    assert set(tables) == IMB_BENCHMARKS
    for name in IMB_BENCHMARKS - {"Barrier"}:
        assert {row[0] for row in tables[name]} == set(sizes), f"{name}\n{result.stdout}"
    return int(sum(2 * size * repetitions for size, repetitions, *_ in tables["PingPong"]))


def check_imb_suite(run: Run, name: str) -> int:
    """For a job of 4 ranks."""
    if not imb.PROGRAM.exists():
        unavailable(imb.ABSENT)
    suite = IMB_SUITES[name]
    result = run("env", "OMP_NUM_THREADS=2", imb.PROGRAM.with_name(name), *suite.options.split())
    assert result.stderr == ""
    assert not re.search("error|fail", result.stdout, re.IGNORECASE), result.stdout
    assert name != "IMB-MT" or "(threads: 2)" in result.stdout
    measured = {benchmark for benchmark, rows in imb.tables(result.stdout).items() if rows}
    assert measured == set(suite.benchmarks.split())
    return len(measured) << 16

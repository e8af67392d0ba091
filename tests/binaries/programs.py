"""Programs that others built against MPICH's ABI, and what a good run of each looks like.

`run(*command)` starts a job of two ranks or more and returns its result. Each check returns the
least number of bytes that the job must have moved.
"""

import re
from collections.abc import Callable
from pathlib import Path

from support import imb
from support.needs import unavailable
from support.process import Result

NETPIPE = Path("/usr/bin/NPmpich2")
IMB_BENCHMARKS = {
    "PingPong", "PingPing", "Sendrecv", "Exchange", "Allreduce", "Reduce", "Reduce_local",
    "Reduce_scatter", "Reduce_scatter_block", "Allgather", "Allgatherv", "Gather", "Gatherv",
    "Scatter", "Scatterv", "Alltoall", "Alltoallv", "Bcast", "Barrier",
}


def check_netpipe(run: Callable[..., Result], folder: Path, largest: int) -> int:
    """With -i, NetPIPE compares every byte that it receives."""
    if not NETPIPE.exists():
        unavailable("NPmpich2 is not installed: ./dev test installs netpipe-mpich2")
    repeats = 3
    result = run(NETPIPE, "-i", "-n", repeats, "-u", largest, "-o", folder / "netpipe.out")
    rows = re.findall(r"^ *\d+: +(\d+) bytes +\d+ times --> +(.*)$", result.stderr, re.MULTILINE)
    assert {verdict for _, verdict in rows} == {"Integrity check passed"}, result.stderr
    sizes = [int(size) for size, _ in rows]
    assert max(sizes) > largest // 2
    assert "railmpi" not in result.stderr.lower()
    return 2 * repeats * sum(sizes)


def check_imb(run: Callable[..., Result], folder: Path, sizes: list[int]) -> int:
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

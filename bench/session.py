"""What the benchmarks of one run share: the contenders, their programs, the lab and the table."""

import contextlib
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from bench.leads import Row, table
from bench.libraries import INTEL, PEERS, RAILMPI, TIMEOUT_SECONDS, Mpi, Placement
from lab.cluster import Lab, obstacle
from support.paths import BUILD
from support.process import run

NO_PEER = "./dev installs the other libraries where micromamba is on PATH"

Measure = Callable[[], float]


class Unavailable(Exception):
    """The machine lacks something that a benchmark needs."""


def inside_tool(name: str) -> Path:
    """Builds one of the programs of CMakeLists.txt."""
    run(["cmake", "--build", BUILD, "--target", name], timeout=TIMEOUT_SECONDS)
    return BUILD / "bench" / name


class Session(contextlib.ExitStack):
    def __init__(self, rounds: int, seeds: Sequence[int] = (1,), only: str = "") -> None:
        super().__init__()
        self.rounds, self.seeds, self.only = rounds, seeds, only
        self.rows: list[Row] = []
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.railmpi = Mpi(RAILMPI, self.folder)
        self._peers = {peer.name: Mpi(peer, self.folder) for peer in PEERS if peer.installed()}

    def peers(self, placement: Placement) -> list[Mpi]:
        """Those that are installed and take part in it."""
        if not self._peers:
            raise Unavailable(NO_PEER)
        return [peer for peer in self._peers.values() if placement in peer.library.placements]

    @property
    def intel(self) -> Mpi:
        if INTEL.name not in self._peers:
            raise Unavailable(NO_PEER)
        return self._peers[INTEL.name]

    @cached_property
    def lab(self) -> Lab:
        if reason := obstacle():
            raise Unavailable(reason)
        return self.enter_context(Lab.start())

    @cached_property
    def railmpi_in_lab(self) -> Mpi:
        """For its programs, which the guests can see."""
        return Mpi(RAILMPI, self.lab.share)

    def record(self, rows: list[Row]) -> list[Row]:
        """Prints the rows of a contest, and keeps them for --save."""
        if rows:
            print(*table(rows), sep="\n", flush=True)
        self.rows += rows
        return rows

    def compare(self, case: str, unit: str, contenders: Mapping[str, Measure]) -> None:
        """Measures in turns, so that a change in the machine's load falls on all alike."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(self.rounds):
            for name in list(contenders)[:: -1 if turn % 2 else 1]:
                samples[name].append(contenders[name]())
        show(case, unit, samples)

    def against_intel(self, case: str, unit: str, measure: Callable[[Mpi], float]) -> None:
        ours, theirs = self.railmpi, self.intel
        contenders = {ours.name: lambda: measure(ours), theirs.name: lambda: measure(theirs)}
        self.compare(case, unit, contenders)


def brief(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 1000 else f"{figure:.4g}"


def show(case: str, unit: str, samples: Mapping[str, Sequence[float]]) -> None:
    """One line: each median with its range, and the first median divided by the second."""
    line = f"  {case:20}"
    medians = [statistics.median(figures) for figures in samples.values()]
    for (name, figures), median in zip(samples.items(), medians):
        spread = f" ({brief(min(figures))} to {brief(max(figures))})" if len(figures) > 1 else ""
        line += f"{name} {brief(median)} {unit}{spread} ".ljust(44)
    if len(medians) == 2:
        line += f"ratio {medians[0] / medians[1]:.3g}"
    print(line.rstrip(), flush=True)

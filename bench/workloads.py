"""The program of programs/workloads, which is told its cases."""

from collections.abc import Iterable
from typing import NamedTuple

from bench.contest import TIMING, Entrant, entrant
from bench.libraries import SOURCES, Mpi, Placement
from support.process import Word

DOUBLE_BYTES = 8


class Case(NamedTuple):
    name: str
    workload: str
    doubles: int
    # For the shape of a datatype or of a file's view.
    seed: int = 0


def command(mpi: Mpi, cases: Iterable[Case], touched: bool) -> list[Word]:
    program = mpi.build([*sorted((SOURCES / "workloads").glob("*.c")), TIMING])
    words = [str(field) for case in cases for field in case]
    return [program, "touched" if touched else "untouched", *words]


def workloads(mpi: Mpi, placement: Placement, cases: Iterable[Case], touched: bool) -> Entrant:
    return entrant(mpi, placement, *command(mpi, cases, touched))

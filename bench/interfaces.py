"""The same calls from each language, against the fastest peer through the same interface."""

import statistics
from collections.abc import Callable
from functools import partial

from bench.contest import TIMING, Entrant, Job, contest, entrant, narrowed
from bench.leads import Row, grouped, summary
from bench.libraries import MPICH, OPEN_MPI, SOURCES, Mpi, Peer
from bench.session import Session, Unavailable
from support.paths import MPI4PY_FOR_MPICH, MPI4PY_FOR_OPEN_MPI
from support.process import CommandFailed

CALLS = SOURCES / "interfaces/calls"
JOBS = [Job(2)]

# Takes the library that runs the program, and the one that it is built for.
Language = Callable[[Mpi, Mpi], Entrant]


def c(runner: Mpi, builder: Mpi) -> Entrant:
    return entrant(runner, "shm", builder.build([CALLS.with_suffix(".c"), TIMING]))


def fortran(runner: Mpi, builder: Mpi, define: str) -> Entrant:
    try:
        program = builder.build([CALLS.with_suffix(".F90"), TIMING], "-w", define)
    except CommandFailed as failure:
        if "module file" in str(failure):
            raise Unavailable("gfortran cannot read its module") from None
        raise
    return entrant(runner, "shm", program)


def python(runner: Mpi, builder: Mpi) -> Entrant:
    prefix = MPI4PY_FOR_OPEN_MPI if builder.library is OPEN_MPI else MPI4PY_FOR_MPICH
    interpreter = prefix / "bin/python"
    if not interpreter.exists():
        raise Unavailable("mpi4py is not installed")
    timing = builder.build([TIMING], "-shared", "-fPIC")
    return entrant(runner, "shm", interpreter, CALLS.with_suffix(".mpi4py"), timing)


# For each language, RailMPI's groups of rows, and the peer whose ABI a group uses if any.
INTERFACES: list[tuple[Language, dict[str, Peer | None]]] = [
    (c, {"c": None, "c-mpich": MPICH, "c-openmpi": OPEN_MPI}),
    (partial(fortran, define="-DF08"), {"mpi_f08": None}),
    (partial(fortran, define="-UF08"), {"mpif.h": None}),
    (python, {"mpi4py": MPICH}),
]


def entrants(language: Language, pairs: dict[str, tuple[Mpi, Mpi]]) -> dict[str, Entrant]:
    ready = {}
    for name, (runner, builder) in pairs.items():
        try:
            ready[name] = language(runner, builder)
        except Unavailable as reason:
            print(f"  without {name}: {reason}")
    return ready


def language_rows(session: Session, language: Language, abis: dict[str, Peer | None]) -> list[Row]:
    peers = {peer.name: peer for peer in session.peers("shm")}
    ours = entrants(language, {
        group: (session.railmpi, peers[abi.name] if abi else session.railmpi)
        for group, abi in abis.items()
        if narrowed(JOBS, group, session.only) and (abi is None or abi.name in peers)
    })
    if not ours:
        return []
    theirs = entrants(language, {name: (peer, peer) for name, peer in peers.items()})
    return contest(session, JOBS, ours, theirs, lambda _, case: case.partition(".")[0])


def interface_of(row: Row) -> str:
    return row.name.partition("/")[0]


def matrix(rows: list[Row]) -> list[str]:
    """The mean lead of each family and size, with a column for each interface."""

    def label(row: Row) -> str:
        size = row.name.rpartition(".")[2]
        return f"{row.family}, {size}" if size in ("small", "large") else row.family

    def mean(some: list[Row] | None) -> str:
        return f"{statistics.geometric_mean(row.lead for row in some):.2f}" if some else "-"

    columns = list(grouped(rows, interface_of))
    lines = [f"  {'lead':24}" + "".join(f"{column:>11}" for column in columns)]
    for name, alike in grouped(rows, label).items():
        cells = grouped(alike, interface_of)
        lines.append(f"  {name:24}" + "".join(f"{mean(cells.get(key)):>11}" for key in columns))
    return lines


def interfaces(session: Session) -> None:
    """each family of calls from C in three ABIs, Fortran and mpi4py, against four peers"""
    rows = []
    for language, abis in INTERFACES:
        rows += session.record(language_rows(session, language, abis))
    print("", *matrix(rows), "", *summary(grouped(rows, interface_of)), sep="\n")

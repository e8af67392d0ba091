"""What the other ABIs and MPI_THREAD_MULTIPLE cost, where that shows most."""

from bench.libraries import SOURCES
from bench.session import Session, show
from support.compiler import Compiler
from support.process import Word


def overheads(session: Session) -> None:
    """8-byte messages on shared memory, against the standard ABI at MPI_THREAD_SINGLE"""
    compiler = Compiler(session.folder)
    programs = {
        abi: compiler(SOURCES / "small.c", abi, ("-O2", "-w"))
        for abi in ("standard", "mpich", "openmpi")
    }
    jobs: dict[str, list[Word]] = {
        "standard": [programs["standard"]],
        "MPICH's ABI": [programs["mpich"]],
        "Open MPI's ABI": [programs["openmpi"]],
        "threads": [programs["standard"], "multiple"],
    }
    rounds = [
        {name: [*map(float, session.railmpi.run("-n", 2, *job).split())]
         for name, job in jobs.items()}
        for _ in range(10 * session.rounds)
    ]
    # The machine changes pace from one second to the next, so each round gives its own ratio.
    for column, case in enumerate(("ping-pong", "stream")):
        for name in list(jobs)[1:]:
            ratios = [each[name][column] / each["standard"][column] for each in rounds]
            show(case, "times", {name: ratios})

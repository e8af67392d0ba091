"""What the other ABIs and MPI_THREAD_MULTIPLE cost, where that shows most."""

from bench.session import SOURCES, Session, show
from support.compiler import Compiler


def overheads(session: Session) -> None:
    """8-byte messages on shared memory, against the standard ABI at MPI_THREAD_SINGLE"""
    compiler = Compiler(session.folder)
    programs = {
        abi: compiler(SOURCES / "small.c", abi, ("-O2", "-w"))
        for abi in ("standard", "mpich", "openmpi")
    }
    jobs = {
        "standard": [programs["standard"]],
        "MPICH's ABI": [programs["mpich"]],
        "Open MPI's ABI": [programs["openmpi"]],
        "threads": [programs["standard"], "multiple"],
    }
    rounds = [
        {name: session.railmpi.run("-n", 2, *job).split() for name, job in jobs.items()}
        for _ in range(session.rounds)
    ]
    # The best round, since the machine's noise is far larger than what is measured.
    for column, case in enumerate(("ping-pong", "stream")):
        best = {name: [min(float(each[name][column]) for each in rounds)] for name in jobs}
        for name in list(jobs)[1:]:
            show(case, "us", {name: best[name], "standard": best["standard"]})

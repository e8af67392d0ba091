"""What one request, message or communicator costs when there are ten times as many."""

from bench.session import Session, show

# The kinds of programs/growth.c, and the smaller number of each.
USUAL = {
    "Irecv": 10_000,
    "Irecv-any-source": 10_000,
    "Issend": 10_000,
    "Precv": 10_000,
    "Rget": 10_000,
    "Iallreduce": 10_000,
    "unexpected": 10_000,
    "unexpected-any": 10_000,
    "Comm_dup": 1_000,
    "Comm_split": 1_000,
    "Comm_idup": 1_000,
}


def growth(session: Session) -> None:
    """CPU time and memory for each of many pending things; a ratio of 1 is growth in step"""
    mpi = session.railmpi
    for kind, usual in USUAL.items():
        times: dict[str, list[float]] = {}
        sizes: dict[str, list[float]] = {}
        for count in (10 * usual, usual) * session.rounds:
            # Ranks that share a CPU do not spin, so the time that they wait is not counted.
            time, size = mpi.run("-n", 2, mpi.program("growth"), kind, count, cpus=1).split()
            times.setdefault(f"of {count:,}:", []).append(float(time) / 1000)
            sizes.setdefault(f"of {count:,}:", []).append(float(size))
        show(kind, "us", times)
        show("", "B", sizes)

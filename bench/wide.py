"""The comparison with four other libraries, on cases that are drawn from a seed."""

import random

from bench.contest import Entrant, Job, contest
from bench.leads import Row, grouped, summary
from bench.libraries import Mpi, Placement
from bench.session import Session
from bench.workloads import DOUBLE_BYTES, Case, workloads

# The fewest and the most doubles. Sizes are drawn evenly on a logarithmic scale.
SIZES = {"tiny": (1, 12), "small": (32, 512), "medium": (1024, 16384), "large": (32768, 131072)}
WORKLOADS_AT = {
    "tiny small medium large": """p2p.pingpong p2p.sendrecv p2p.halo coll.allreduce coll.reduce
        coll.bcast coll.allgather coll.alltoall rma.own.put-get""",
    "tiny medium": """p2p.persistent coll.iallreduce coll.gather coll.scatter coll.alltoallv
        coll.reduce-scatter coll.neighbour rma.given.put-get rma.own.accumulate
        rma.given.accumulate rma.own.fence""",
    "tiny": """p2p.ssend p2p.wildcard p2p.test coll.barrier coll.scan coll.split rma.own.counter
        rma.given.counter rma.given.lock""",
    "small": "p2p.probe",
    "small large": "coll.in-place",
    "small medium large": "type.vector",
    "medium large": "type.face type.indexed type.struct io.collective",
    "large": "io.independent",
}
CROWDED = (
    "coll.barrier coll.allreduce coll.bcast coll.allgather.tiny coll.allgather.medium "
    "coll.alltoall.tiny coll.alltoall.medium p2p.halo.small"
).split()
# Windows and files have jobs of their own, so that a peer that fails there keeps its other rows.
GROUPS: dict[str, tuple[Placement, list[Job]]] = {
    "wide": ("shm", [Job(2, ["p2p", "type", "coll"]), Job(2, ["rma"]), Job(2, ["io"])]),
    "wide-tcp": ("tcp", [Job(2, ["p2p.pingpong", "p2p.halo", "coll.allreduce", "coll.alltoall."])]),
    "wide-crowded": ("crowded", [Job(13, CROWDED)]),
}
FAMILIES = {
    "p2p": "messages", "type": "datatypes", "coll": "collectives", "rma": "one-sided", "io": "files"
}
OTHER_PLACEMENTS = {"wide-tcp": "over TCP", "wide-crowded": "13 ranks on 2 cores"}


def draw(seed: int, workload: str, size: str) -> Case:
    """Depends on no other case, and only on the part of `random` that Python keeps stable."""
    generator = random.Random(f"{seed} {workload} {size}")
    low, high = SIZES[size]
    doubles = round(low * (high / low) ** generator.random())
    name = f"{workload}.{size}-{doubles * DOUBLE_BYTES}"
    return Case(name, workload, doubles, int(generator.random() * 2**48))


def cases_of(seed: int) -> list[Case]:
    cases = [
        draw(seed, workload, size)
        for sizes, names in WORKLOADS_AT.items()
        for workload in names.split()
        for size in sizes.split()
    ]
    families = list(FAMILIES)
    return sorted(cases, key=lambda case: (families.index(case.name.split(".")[0]), case.workload))


def family_of(group: str, case: str) -> str:
    return OTHER_PLACEMENTS.get(group) or FAMILIES[case.partition(".")[0]]


def parts(rows: list[Row]) -> dict[str, list[Row]]:
    """The sets of rows that have a mean of their own."""
    on_shared_memory = [row for row in rows if row.family in FAMILIES.values()]
    long = [
        row for row in rows
        if row.family in ("messages", "collectives") and int(row.name.rpartition("-")[2]) >= 8192
    ]
    return {
        "all on shared memory": on_shared_memory,
        **grouped(rows, lambda row: row.family),
        "messages and collectives, 8 KiB to 1 MiB": long,
    }


def group_rows(session: Session, group: str, seed: int) -> list[Row]:
    placement, jobs = GROUPS[group]

    def enter(mpi: Mpi) -> Entrant:
        return workloads(mpi, placement, cases_of(seed), touched=True)

    peers = {peer.name: enter(peer) for peer in session.peers(placement)}
    return contest(session, jobs, {group: enter(session.railmpi)}, peers, family_of)


def wide(session: Session) -> None:
    """sizes and shapes from a seed, on shared memory, over TCP and crowded, against four peers"""
    every_seed = []
    for seed in session.seeds:
        print(f"  seed {seed}", flush=True)
        rows = []
        for group in GROUPS:
            rows += session.record(group_rows(session, group, seed))
        print("", *summary(parts(rows)), "", sep="\n")
        every_seed += rows
    if len(session.seeds) > 1:
        print("  all seeds", *summary(parts(every_seed)), sep="\n")

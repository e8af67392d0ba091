"""The comparison with four peers on the usual cases at fixed sizes, on untouched buffers."""

import time
from collections.abc import Callable

from bench.contest import Entrant, Job, contest
from bench.leads import Sample, grouped, summary
from bench.libraries import Mpi, Placement
from bench.session import Session
from bench.workloads import DOUBLE_BYTES, Case, command, workloads

KIB = 1024 // DOUBLE_BYTES
MIB = 1024 * KIB
CASES = [
    Case("latency-8", "p2p.pingpong", 1),
    Case("latency-1k", "p2p.pingpong", KIB),
    Case("latency-64k", "p2p.pingpong", 64 * KIB),
    Case("stream-8", "p2p.stream", 1),
    Case("stream-1m", "p2p.stream", MIB),
    Case("vector-256k", "type.every-other", 256 * KIB),
    Case("deep-queue", "p2p.deep-queue", 1),
    Case("barrier", "coll.barrier", 0),
    Case("allreduce-8", "coll.allreduce", 1),
    Case("allreduce-1m", "coll.allreduce", MIB),
    Case("bcast-1m", "coll.bcast-from-first", MIB),
    Case("alltoall-4k", "coll.alltoall", 4 * KIB),
    Case("get-8", "rma.given.gets", 1),
]


def timed_cases(mpi: Mpi, placement: Placement) -> Entrant:
    return workloads(mpi, placement, CASES, touched=False)


def whole_job(mpi: Mpi, placement: Placement) -> Entrant:
    words = command(mpi, [], touched=False)

    def start(job: Job) -> list[tuple[str, Sample]]:
        begin = time.perf_counter()
        mpi.run("-n", job.ranks, *words, placement=placement)
        return [(f"ranks-{job.ranks}", Sample((time.perf_counter() - begin) * 1e6, 0))]

    return start


Group = tuple[Callable[[Mpi, Placement], Entrant], Placement, list[Job]]
GROUPS: dict[str, Group] = {
    "shm": (timed_cases, "shm", [Job(2)]),
    "tcp": (timed_cases, "tcp", [Job(2, ["latency-8", "stream-8", "stream-1m", "allreduce-1m"])]),
    "crowded": (timed_cases, "crowded", [Job(8, ["barrier", "allreduce-8", "alltoall-4k"])]),
    "start": (whole_job, "default", [Job(2, ["ranks-2"]), Job(32, ["ranks-32"])]),
}


def compare(session: Session, groups: dict[str, Group]) -> None:
    rows = []
    for group, (enter, placement, jobs) in groups.items():
        peers = {peer.name: enter(peer, placement) for peer in session.peers(placement)}
        ours = {group: enter(session.railmpi, placement)}
        rows += session.record(contest(session, jobs, ours, peers, lambda group, _: group))
    print("", *summary(grouped(rows, lambda row: row.family)), sep="\n")


def fixed(session: Session) -> None:
    """fixed sizes on shared memory, over TCP and crowded, and start-up, against four peers"""
    compare(session, GROUPS)


def pingpong(session: Session) -> None:
    """the rows of fixed that time a ping-pong on shared memory"""
    compare(session, {"shm": (timed_cases, "shm", [Job(2, ["latency"])])})


def barrier(session: Session) -> None:
    """the row of fixed that times a barrier of 8 ranks on 2 cores"""
    compare(session, {"crowded": (timed_cases, "crowded", [Job(8, ["barrier"])])})

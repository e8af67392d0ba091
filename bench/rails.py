"""What a second rail adds, and what the loss of one costs."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial

from bench.session import Session
from lab import faults
from lab.cluster import Guest, Lab
from lab.topology import RAILS, Network
from support.process import CommandFailed, Result, Word

# Slow enough that emulation is not the limit, yet a full window drains within one retry.
MEGABITS = 24
# Under the guests' memlock limit the first is read by the receiver, and the second is copied.
SIZES, DEPTH, TOTAL = (1 << 18, 1 << 20), 2, 8 << 20
STALL_SIZE, STALL_SECONDS, WARM_BYTES = 1 << 17, 6, 1 << 19

Fault = Callable[[Lab, Guest, Network], AbstractContextManager[None]]


def measure(session: Session, options: tuple[Word, ...], *arguments: Word) -> Result:
    program = session.railmpi_in_lab.program("network")
    hosts = "--host", "host1,host2", "--require", "rdma"
    return session.lab.mpiexec(*hosts, *options, program, *arguments)


def striping(session: Session) -> None:
    """bandwidth of two shaped rails in the lab, against one that is as fast as their mean"""
    sender = session.lab.guests[1]

    def rate(size: int, first: float, second: float, *options: Word) -> float:
        with faults.shaped(sender, RAILS[0], first), faults.shaped(sender, RAILS[1], second):
            return float(measure(session, options, "bandwidth", size, TOTAL // size, DEPTH).stdout)

    for size in SIZES:
        one = partial(rate, size, MEGABITS, MEGABITS, "--device", str(RAILS[0].device))
        for shape, share in ("1:1", 1.0), ("3:2", 1.2):
            both = partial(rate, size, MEGABITS * share, MEGABITS * (2 - share))
            case = f"{size >> 10} KiB, {shape}"
            session.compare(case, "MiB/s", {"two rails": both, "one rail": one})


def stall(session: Session) -> None:
    """the longest round trip in the lab while one of two rails fails"""
    lab = session.lab
    guest, rail = lab.guests[1], RAILS[0]
    guest.administer("modprobe sch_netem")  # On a busy guest this takes longer than the job.

    def longest_trip(fault: Fault) -> float:
        warm = faults.bytes_from(lab, guest, rail) + WARM_BYTES
        with ThreadPoolExecutor() as pool:
            job = pool.submit(measure, session, (), "stall", STALL_SIZE, STALL_SECONDS)
            while faults.bytes_from(lab, guest, rail) < warm and not job.done():
                time.sleep(0.1)
            with fault(lab, guest, rail):
                result = job.result()
        if "lost the rail" not in result.stderr:
            raise CommandFailed(result, "ended before the fault struck")
        return float(result.stdout)

    for fault in faults.cable_pulled, faults.one_way_loss, faults.link_down, faults.device_gone:
        name = fault.__name__.replace("_", " ")
        session.compare(name, "s", {"RailMPI": partial(longest_trip, fault)})

"""What a rank pays for the size of its job."""

from collections.abc import Callable
from pathlib import Path

from bench.session import Session, inside_tool, show
from support.paths import BUILD
from support.process import Result, run

FEW, MANY, PER_HOST = 1_600, 100_000, 16


def strangers(session: Session) -> None:
    """memory for each peer that a rank never talks to, in a job of 100,000 at 16 to a host"""
    launcher = inside_tool("one_host_of_many"), BUILD / "bin/mpiexec"

    def measure(case: str, program: Path, start: Callable[..., Result]) -> None:
        few, many = (start(*launcher, ranks, PER_HOST, program).stdout for ranks in (FEW, MANY))
        own, shared = (
            (int(after) - int(before)) / (MANY - FEW)
            for before, after in zip(few.split(), many.split())
        )
        figures = {"private": [own], "for the host": [shared], "in all": [own + shared / PER_HOST]}
        show(case, "B", figures)

    measure("TCP", session.railmpi.program("idle_rank"), lambda *words: run(words))
    guest = session.lab.guests[0]
    measure("RoCE, two rails", session.railmpi_in_lab.program("idle_rank"), guest.run)

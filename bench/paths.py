"""What it costs to choose a path, and to connect over it."""

from functools import partial

from bench.session import Session, inside_tool, show
from support.process import run

HOSTS = 10_000
PEERS = 3
PLANNING_STEPS = "first choice", "with fallbacks", "decoding"


def planning(session: Session) -> None:
    """CPU time to plan one host's paths among 10,000, with two rails each"""
    program = inside_tool("bench_planning")
    for link in "infiniband", "roce":
        command = program, link, HOSTS
        rounds = [run(command).stdout.split() for _ in range(session.rounds)]
        for step, figures in zip(PLANNING_STEPS, zip(*rounds)):
            show(step, "ms", {link: [float(figure) for figure in figures]})


def connect(session: Session) -> None:
    """SoftRoCE in the lab: what a connection adds to the first round trip"""
    lab, program = session.lab, session.railmpi_in_lab.program("connect")

    def cost(method: str) -> float:
        options = "--host", f"host1:2,host2:{PEERS}", "--device", "rxe0", "--connect", method
        return float(lab.mpiexec(*options, "--transport", "shm,rdma", program).stdout)

    session.compare("connection", "ms", {method: partial(cost, method) for method in ("cm", "oob")})

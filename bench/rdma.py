"""Speed between two guests, against perftest and Open MPI on the same rail with the same sizes."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.libraries import OPEN_MPI, TIMEOUT_SECONDS, Mpi
from bench.session import Session, Unavailable, show
from lab.cluster import Lab
from lab.instructions import count_instructions
from lab.topology import RAILS, ROCE_MTU
from support.paths import OPEN_MPI5
from support.process import Word

IPV4_GID_INDEX = 1
PERFTEST_PORT = 18515
SMALL, ROUND_TRIPS = 8, 3000
LARGE, MESSAGES, DEPTH = 1 << 20, 100, 4
ONE_RAIL = "--host", "host1,host2", "--require", "rdma", "--device", str(RAILS[0].device)


def perftest(lab: Lab, tool: str, *options: Word) -> list[float]:
    """The figures of the client's one row."""
    client, server = lab.guests[:2]
    path = "-d", str(RAILS[0].device), "-x", IPV4_GID_INDEX, "-m", ROCE_MTU, "-p", PERFTEST_PORT
    command: list[Word] = [tool, *path, "--CPU-freq", *options]
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(server.run, *command)
        server.administer(f"until ss -Hltn sport = {PERFTEST_PORT} | grep .; do sleep 0.1; done")
        output = client.run(*command, server.name).stdout
        serving.result()
    (row,) = re.findall(r"^ *\d[\d.\t ]+$", output, re.MULTILINE)
    return [float(word) for word in row.split()]


def on_one_rail(session: Session, *arguments: Word) -> float:
    program = session.railmpi_in_lab.program("network")
    return float(session.lab.mpiexec(*ONE_RAIL, program, *arguments).stdout)


def rdma(session: Session) -> None:
    """SoftRoCE in the lab: median latency and mean bandwidth"""
    lab, ours = session.lab, partial(on_one_rail, session)

    def send_latency() -> float:
        row = perftest(lab, "ib_send_lat", "-s", SMALL, "-n", ROUND_TRIPS, "--inline_size", 64)
        _size, _count, _least, _most, typical, *_ = row
        return typical

    def read_bandwidth() -> float:
        row = perftest(lab, "ib_read_bw", "-s", LARGE, "-n", MESSAGES, "--tx-depth", DEPTH)
        _size, _count, _peak, average, _rate = row
        return average

    session.compare("latency, 8 B", "us", {
        "RailMPI": lambda: ours("latency", SMALL, ROUND_TRIPS),
        "ib_send_lat": send_latency,
    })
    session.compare("bandwidth, 1 MiB", "MiB/s", {
        "RailMPI": lambda: ours("bandwidth", LARGE, MESSAGES, DEPTH),
        "ib_read_bw": read_bandwidth,
    })


def against_ucx(session: Session) -> None:
    """SoftRoCE in the lab: latency, message rate and bandwidth beside Open MPI 5 over UCX"""
    if not OPEN_MPI.installed():
        raise Unavailable("Open MPI 5 is not installed: ./dev installs it where micromamba is")
    program = Mpi(OPEN_MPI, session.lab.share).program("network")
    over_ucx = (
        "--allow-run-as-root --host host1,host2 "
        "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "
        f"-x UCX_TLS=rc,self -x UCX_NET_DEVICES={RAILS[0].device}:1"
    ).split()

    def theirs(*arguments: Word) -> float:
        command: list[Word] = [OPEN_MPI5 / "bin/mpiexec", *over_ucx, program, *arguments]
        # UCX does not start under the ordinary user's memlock limit.
        output = session.lab.guests[0].run(*command, user="root", timeout=TIMEOUT_SECONDS).stdout
        return float(output.split()[-1])

    cases: dict[tuple[str, str], tuple[Word, ...]] = {
        ("latency, 8 B", "us"): ("latency", SMALL, ROUND_TRIPS // 2),
        ("rate, 8 B", "messages/s"): ("rate", SMALL, 100, 64),
        ("bandwidth, 1 MiB", "MiB/s"): ("bandwidth", LARGE, MESSAGES // 2, DEPTH),
    }
    for (case, unit), arguments in cases.items():
        session.compare(case, unit, {
            "RailMPI": partial(on_one_rail, session, *arguments),
            "Open MPI": partial(theirs, *arguments),
        })


def instructions(session: Session) -> None:
    """SoftRoCE in the lab: the library's instructions on the way of an 8-byte message"""
    for stretch in "send", "receive":
        count = count_instructions(session.lab, stretch)
        show(stretch, "each", {
            "RailMPI": [count.ours],
            "other libraries": [count.other_libraries],
            "work requests": [count.work_requests],
        })

"""Speed between two guests, against perftest on the same rail with the same MTU and sizes."""

import re
from concurrent.futures import ThreadPoolExecutor

from bench.session import Session
from lab.cluster import Lab
from lab.topology import RAILS, ROCE_MTU
from support.process import Word

IPV4_GID_INDEX = 1
PERFTEST_PORT = 18515
SMALL, ROUND_TRIPS = 8, 3000
LARGE, MESSAGES, DEPTH = 1 << 20, 100, 4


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


def rdma(session: Session) -> None:
    """SoftRoCE in the lab: median latency and mean bandwidth"""
    lab, program = session.lab, session.railmpi_in_lab.program("network")

    def ours(*arguments: Word) -> float:
        one_rail = "--require", "rdma", "--device", str(RAILS[0].device)
        job = lab.mpiexec("--host", "host1,host2", *one_rail, program, *arguments)
        return float(job.stdout)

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

"""Broadcasts by multicast among four guests, as the switch sees them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.capture import ROCE, capture
from lab.changes import changed
from lab.cluster import Lab, obstacle
from lab.topology import RAILS
from support.compiler import Compiler
from support.needs import unavailable
from support.waiting import once_empty

pytestmark = pytest.mark.lab

SIZE, COUNT = 400_000, 8
PAYLOAD = SIZE * COUNT
MULTICAST = f"{ROCE} and dst net 239.192.0.0/14"
FROM_ROOT = f"{ROCE} and ({' or '.join(f'ether src {rail.mac(1)}' for rail in RAILS)})"


def groups_of(guest):
    return [word for word in guest.administer("ip maddress").split() if word.startswith("239.")]


@pytest.fixture(scope="module")
def four():
    if reason := obstacle():
        unavailable(reason)
    with Lab.start(4) as running:
        yield running


@pytest.fixture(scope="module")
def broadcast(four):
    """broadcast(*arguments, options=()) runs broadcasts.c, and returns standard error."""
    program = Compiler(four.share)(Path(__file__).with_name("broadcasts.c"), flags=("-O2",))
    hosts = "--host", "host1,host2,host3,host4", "--multicast", "on", "--require", "rdma"
    return lambda *arguments, options=(): four.mpiexec(
        *hosts, *options, program, *arguments, timeout=240
    ).stderr


def test_the_root_sends_one_copy_in_its_class(four, broadcast):
    report = four.share / "report.json"
    options = "--traffic-class", 104, "--report-file", report, "--fan-out", 2
    with capture(four.switch) as frames:
        assert broadcast(SIZE, COUNT, 1, options=options) == ""
    assert frames.bytes(f"{MULTICAST} and ip[1] & 0xfc = 104") > PAYLOAD
    print(f"copies: {frames.bytes(FROM_ROOT) / PAYLOAD:.3f}")
    assert frames.bytes(FROM_ROOT) < 1.2 * PAYLOAD
    (row,) = [row for row in json.loads(report.read_text())["rows"] if row["to"] == "*"]
    assert (row["from"], row["path"]) == ("host1", "RoCE v2 multicast")
    assert row["bytes"] == PAYLOAD + 8 * COUNT
    assert groups_of(four.guests[1]) == []


def test_losses_are_repaired(four, broadcast):
    root = f"dev {RAILS[0].interface} root"
    loss = changed(four.guests[:1], f"tc qdisc add {root} netem loss 5%", f"tc qdisc del {root}")
    with loss, capture(four.switch) as frames:
        assert broadcast(SIZE, 3, 2) == ""
    assert 0.85 * 3 * SIZE < frames.bytes(MULTICAST) < 1.01 * 3 * SIZE


def test_two_jobs_at_once(four, broadcast):
    with capture(four.switch) as frames, ThreadPoolExecutor() as pool:
        jobs = [pool.submit(broadcast, SIZE // 4, COUNT, seed) for seed in (3, 100)]
        assert [job.result() for job in jobs] == ["", ""]
    assert frames.bytes(MULTICAST) > PAYLOAD / 2


def test_one_failed_join_makes_all_use_the_tree(four, broadcast):
    device = "/dev/infiniband/rdma_cm"
    with changed(four.guests[2:3], f"chmod 0 {device}", f"chmod 666 {device}"):
        with capture(four.switch) as frames:
            (warning,) = broadcast(SIZE, 2, 4).splitlines()
    assert "host3 could not join" in warning and "multicast-unused" in warning
    assert frames.bytes(MULTICAST) == 0


def test_a_pulled_cable_loses_nothing(four, broadcast):
    hold, host2 = four.share / "hold", four.guests[1]
    with ThreadPoolExecutor() as pool:
        job = pool.submit(broadcast, 20_000, 30, 5, hold)
        while not hold.exists() and not job.done():
            time.sleep(0.1)
        joined = groups_of(host2)
        with four.cable_pulled(host2, RAILS[0]):
            # A host leaves its group after a second of deafness, so the job must last that long.
            kept = once_empty(lambda: groups_of(host2), seconds=120)
            hold.unlink()
            complaints = job.result()
    assert len(joined) == 1 and kept == []
    assert "lost the rail" in complaints and "host2 missed" in complaints

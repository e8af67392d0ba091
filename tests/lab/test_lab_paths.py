"""Networks on which a fixed index or device name fails, and the class of service on the wire."""

import contextlib
import json

import pytest

from lab.capture import ROCE, capture
from lab.changes import changed
from lab.topology import MANAGEMENT, RAILS, SWITCH
from support.paths import BUILD

SIZES = (1, 8000, 70000)
PAYLOAD = 2 * sum(SIZES)
METHODS = "oob", "cm"
TO_RDMA_CM = "udp[12:4] & 0xffffff = 1"  # The queue pair in the transport header.
# The kernel sends this by itself, with no class, for a connection that it has forgotten.
DISCONNECT_REPLY = f"{TO_RDMA_CM} and udp[44:2] = 0x16"
GIDS = "/sys/class/infiniband/*/ports/1/gids/[0-7]"


def on_rails(script):
    """Once for each rail, with its interface in $IF and its number in $R."""
    return "; ".join(f"IF={rail.interface} R={rail.index}; {script}" for rail in RAILS)


def await_gids(count):
    """The kernel follows a change of addresses in its own time."""
    return f"until [ $(cat {GIDS} | grep -vc '^[0:]*$') = {count} ]; do :; done"


IPV4, IPV6 = "198.18.$R.$N/24 dev $IF", "2001:db8:$((R + 1))::$N/64 dev $IF"
FORGET_ADDRESSES = "ip address flush dev $IF scope global"
RESTORE_ADDRESSES = "; ".join([
    on_rails(FORGET_ADDRESSES), await_gids(2),
    on_rails(f"ip address add {IPV4}; ip address add {IPV6}"), await_gids(6),
])


def readdressed(guests, script, gids):
    """The rails have only what `script` gives them, and a link-local address."""
    change = [on_rails(FORGET_ADDRESSES), await_gids(2), on_rails(script), await_gids(gids)]
    return changed(guests, "; ".join(change), RESTORE_ADDRESSES)


def vlan(guests):
    add = (
        "ip link add link $IF name $IF.10 type vlan id 10; ip link set $IF.10 addrgenmode none; "
        "ip link set $IF.10 up; ip address add 198.19.$R.$N/24 dev $IF.10"
    )
    ready = f"until [ $(cat {GIDS} | grep -c 'ffff:c613:0[12]') = 2 ]; do :; done"
    return changed(guests, f"{on_rails(add)}; {ready}", on_rails("ip link delete $IF.10"))


@pytest.fixture
def job(lab, probe, report):
    """job(*options) runs on RDMA alone, and returns the switch's frames and standard error."""
    def run(*options, wrapper=()):
        with capture(lab.switch) as frames:
            arguments = *options, *report.option, *wrapper, probe, "swap", *SIZES
            result = lab.mpiexec("--host", "host1,host2", *arguments)
        assert sorted(result.stdout.splitlines()) == ["rank 0 on host1", "rank 1 on host2"]
        assert report.bytes() == {"rdma": PAYLOAD}, result.stderr
        return frames, result.stderr
    return run


def assert_all_roce_is(outcome, expression):
    """So no other path was so much as tried."""
    frames, complaints = outcome
    assert complaints == ""
    assert frames.bytes(f"{ROCE} and {expression}") >= PAYLOAD
    assert frames.bytes(f"{ROCE} and not ({expression})") == 0


def inventory(guest):
    return json.loads(guest.run(BUILD / "bin/railmpi", "info", "--json").stdout)


def test_rails_in_swapped_order(lab, job):
    swap = "rdma dev set rxe0 name t; rdma dev set rxe1 name rxe0; rdma dev set t name rxe1"
    with changed(lab.guests[1:], swap, swap):
        assert_all_roce_is(job(), "ip[14] = ip[18]")  # Both addresses are of one rail.


def test_gid_indices_that_differ(lab, job):
    decoys = "ip address add 198.19.$R.9/24 dev $IF; ip address add 198.19.1$R.9/24 dev $IF"
    with readdressed(lab.guests[1:], f"{decoys}; ip address add {IPV4}", gids=8):
        indices = [
            next(gid["index"] for port in inventory(guest)["ports"] for gid in port["gids"]
                 if gid["gid"] == f"::ffff:{RAILS[0].ipv4(guest.number)}")
            for guest in lab.guests
        ]
        assert indices[0] != indices[1]
        assert_all_roce_is(job(), "src net 198.18.0.0/16")


# Once a link has been down, the guests' RDMA CM no longer connects over IPv6, for rping either.
@pytest.mark.early
def test_only_ipv6(lab, job):
    with readdressed(lab.guests, f"ip address add {IPV6}", gids=4):
        for options in (), ("--connect", "cm"):
            assert_all_roce_is(job(*options), "src net 2001:db8::/32")


@contextlib.contextmanager
def switch_as_router(switch):
    def configure(verb, forwarding):
        lines = (f"address {verb} 198.19.{rail.index}{host}.{SWITCH}/24 dev {rail.name}\n"
                 for rail in RAILS for host in (1, 2))
        switch.run("ip", "-batch", "-", input="".join(lines))
        switch.run("sysctl", f"net.ipv4.ip_forward={forwarding}")

    # The subnets share a wire, on which the guests would otherwise learn to meet directly.
    names = "all", *(rail.name for rail in RAILS)
    switch.run("sysctl", *(f"net.ipv4.conf.{name}.send_redirects=0" for name in names))
    configure("add", 1)
    try:
        yield
    finally:
        configure("delete", 0)


def test_a_routed_path(lab, job):
    script = (
        "ip address add 198.19.$R$N.1/24 dev $IF; "
        f"ip route add 198.19.$R$((3 - N)).0/24 via 198.19.$R$N.{SWITCH}"
    )
    with switch_as_router(lab.switch), readdressed(lab.guests, script, gids=4):
        frames, complaints = job()
    assert complaints == ""
    assert frames.bytes(f"{ROCE} and ip[8] = 63") >= PAYLOAD  # One hop has been counted.


def test_mtus_that_differ(lab, job):
    change, undo = (on_rails(f"ip link set $IF mtu {mtu}") for mtu in (1500, RAILS[0].mtu))
    with changed(lab.guests[1:], change, undo):
        assert_all_roce_is(job(), "less 1200")


def test_only_a_vlan_is_shared(lab, job):
    elsewhere = "ip address add 198.19.1$R.9/24 dev $IF"
    with readdressed(lab.guests[1:], elsewhere, gids=4), vlan(lab.guests):
        frames, complaints = job()
    assert complaints == ""
    assert frames.bytes(f"vlan 10 and {ROCE}") >= PAYLOAD
    assert frames.bytes(ROCE) == 0


def test_devices_on_a_bond(lab, job):
    mtu = RAILS[0].mtu
    change = "; ".join([
        "modprobe bonding max_bonds=0", f"ip link add bond0 mtu {mtu} type bond mode active-backup",
        on_rails("rdma link delete rxe$((R - 1))"),
        on_rails("ip link set $IF down; ip link set $IF master bond0"),
        "ip address add 198.19.0.$N/24 dev bond0", "ip link set bond0 up",
        "rdma link add rxe_bond type rxe netdev bond0", "chmod 666 /dev/infiniband/*",
        f"until cat {GIDS} | grep -q ffff:c613; do :; done",
    ])
    undo = "; ".join([
        "rdma link delete rxe_bond", "ip link delete bond0",
        on_rails(f"ip link set $IF mtu {mtu} up; rdma link add rxe$((R - 1)) type rxe netdev $IF"),
        "chmod 666 /dev/infiniband/*", RESTORE_ADDRESSES,
    ])
    with changed(lab.guests, change, undo):
        assert_all_roce_is(job(), "src net 198.19.0.0/24")
        shown = lab.guests[0].run(BUILD / "bin/railmpi", "info").stdout
    rows = [line.split() for line in shown.splitlines()]
    assert ["bond0", "up", str(mtu), "bond", "198.19.0.1/24", "rxe_bond:1"] in rows
    assert shown.count("in bond0") == 2


def test_only_the_pairs_of_a_host_without_rdma_use_tcp(lab, probe, report):
    # The switch is the third host.
    first, second = (MANAGEMENT.ipv6(guest.number) for guest in lab.guests)
    result = lab.switch.run(
        BUILD / "bin/mpiexec", "--ssh", f"ssh -F {lab.switch.folder / 'ssh_config'}",
        "--host", f"localhost,mpi@{first},mpi@{second}", *report.option, probe, "swap", *SIZES)
    (warning,) = result.stderr.splitlines()
    assert "has no RDMA device" in warning
    assert report.bytes() == {"rdma": PAYLOAD, "tcp": 2 * PAYLOAD}
    for row in report.rows():
        assert (row["transport"] == "rdma") == ({row["from"], row["to"]} == {first, second})


@pytest.mark.parametrize("method", METHODS)
def test_every_packet_has_the_vlan_and_dscp_asked_for(lab, job, report, method):
    with vlan(lab.guests):
        frames, complaints = job("--connect", method, "--sl", 3, "--dscp", 26)
    tagged = f"vlan 10 and {ROCE}"
    for guest in lab.guests:
        sent = f"{tagged} and ip[1] = 106 and ip[15] = {guest.number}"
        assert frames.bytes(sent) >= sum(SIZES)
    assert frames.bytes(f"{tagged} and not ip[1] = 106 and not ({DISCONNECT_REPLY})") == 0
    assert frames.bytes(ROCE) == 0
    assert (frames.bytes(f"{tagged} and {TO_RDMA_CM}") > 0) == (method == "cm")
    # SoftRoCE takes no notice of the service level, and reading it back shows that.
    assert {(row["sl"], row["traffic_class"]) for row in report.rows()} == {(0, 106)}
    (warning,) = complaints.splitlines()
    assert "was given service level 3" in warning


def test_the_default_class_is_the_hosts_tos(lab, job):
    def set_tos(tos):
        # As administrators' scripts do, this leaves no trace in configfs.
        folder = "/sys/kernel/config/rdma_cm/rxe$((R - 1))"
        write = f"echo {tos} >{folder}/ports/1/default_roce_tos"
        return on_rails(f"mkdir {folder}; {write}; rmdir {folder}")

    mount = "mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config"
    with changed(lab.guests, f"{mount}; {set_tos(162)}", set_tos(0)):
        assert_all_roce_is(job(), "ip[1] = 162")


def test_rdma_needs_no_tcp_but_ssh(lab, job):
    def rules(verb):
        kinds = "10 ipproto tcp dport 22 table main", "11 ipproto tcp sport 22 table main", \
            "12 ipproto tcp prohibit"
        return "; ".join(f"ip -{ip} rule {verb} pref {kind}" for ip in (4, 6) for kind in kinds)

    with changed(lab.guests, rules("add"), rules("delete")):
        refusal = lab.guests[0].run("bash", "-c", ": </dev/tcp/host2/23", check=False)
        assert "Permission denied" in refusal.stderr
        for method in METHODS:
            assert_all_roce_is(job("--connect", method), "ip")


@pytest.mark.parametrize("method", METHODS)
def test_a_rail_that_drops_large_packets_is_passed_over(lab, job, method):
    narrow, port = RAILS[0], RAILS[0].port(2)
    lab.switch.run("ip", "link", "set", port, "mtu", 1500)
    try:
        frames, _ = job("--connect", method)
    finally:
        lab.switch.run("ip", "link", "set", port, "mtu", narrow.mtu + 4)
    assert frames.bytes(ROCE, RAILS[1:]) >= PAYLOAD


@pytest.mark.parametrize("limits", ["65536:8388608", "786432"], ids=["soft", "hard"])
def test_a_low_memlock_limit_still_allows_rdma(job, limits):
    _, complaints = job("--device", "rxe0", wrapper=("prlimit", f"--memlock={limits}"))
    assert complaints == ""


def test_a_host_obeys_its_own_config_file_or_stops_the_job(lab, job, probe):
    def configured(line):
        folder = "/run/lab/home/mpi/.config"
        return changed(lab.guests[1:], f"mkdir {folder}; echo {line} >{folder}/railmpi.conf",
                       f"rm -r {folder}")

    with configured("device = rxe1"):
        assert_all_roce_is(job(), "src net 198.18.2.0/24")
    with configured("device = mlx5_0"), capture(lab.switch) as frames:
        result = lab.mpiexec("--host", "host1,host2", probe, "swap", 1, check=False)
    assert result.returncode != 0
    assert "names no RDMA port of host2, which has rxe0:1, rxe1:1" in result.stderr
    assert frames.bytes(ROCE) == 0

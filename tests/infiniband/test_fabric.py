"""`railmpi fabric` against ibsim and OpenSM, with infiniband-diags as the second opinion."""

import json
import os
import re

import pytest

from infiniband.ibsim import Subnet, program
from infiniband.topology import fat_tree
from support.needs import unavailable
from support.paths import BUILD
from support.process import run

RAILMPI = BUILD / "bin/railmpi"
LANE_SPEEDS = {"2.5": "SDR", "5.0": "DDR", "10.0": "QDR", "14.0625": "FDR", "25.78125": "EDR"}


def survey(subnet, status=0, host="host1"):
    result = subnet.run(host, RAILMPI, "fabric", "--json", check=False)
    assert (result.returncode, result.stderr) == (status, ""), result.stdout[-2000:]
    return json.loads(result.stdout)


def verdicts(report):
    return [(finding["severity"], finding["code"]) for finding in report["findings"]]


def messages(report):
    return [finding["message"] for finding in report["findings"]]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    topology = fat_tree(leaves=10, hosts_per_leaf=20, spines=4)
    topology.cable("leaf9", 30, "host7", 2)
    with Subnet(topology, tmp_path_factory.mktemp("large")) as subnet:
        subnet.start_manager("host42", "--priority", 7)
        yield subnet, survey(subnet)


@pytest.fixture
def topology():
    return fat_tree(leaves=2, hosts_per_leaf=4, spines=2)


@pytest.fixture
def small(topology, tmp_path):
    with Subnet(topology, tmp_path) as subnet:
        subnet.manager = subnet.start_manager("host0")
        yield subnet


def test_a_healthy_subnet_with_uncabled_ports_has_no_finding(large):
    subnet, report = large
    assert report["findings"] == []
    text = subnet.run("host1", RAILMPI, "fabric").stdout
    assert "200 hosts, 14 switches, 241 links" in text
    assert text.endswith("No fault found.\n")


def test_the_manager_is_that_of_sminfo(large):
    subnet, report = large
    pattern = r"sm lid (\d+) sm guid (\w+),.* priority (\d+) state 3"
    lid, guid, priority = re.search(pattern, subnet.run("host1", "sminfo").stdout).groups()
    manager = report["subnet_manager"]
    assert (manager["lid"], manager["priority"]) == (int(lid), int(priority))
    assert int(manager["port_guid"], 16) == int(guid, 16)
    assert (manager["description"], manager["priority"]) == ("host42", 7)


@pytest.mark.parametrize("kind, tool, count", [("hosts", "ibhosts", 200),
                                               ("switches", "ibswitches", 14)])
def test_the_nodes_are_those_of_the_tools(large, kind, tool, count):
    subnet, report = large
    listed = re.findall(r': (0x\w+) ports (\d+) "(.*)"', subnet.run("host1", tool).stdout)
    ours = [(node["guid"], str(node["port_count"]), node["description"]) for node in report[kind]]
    assert sorted(ours) == sorted(listed)
    assert len(ours) == count


def test_the_links_are_those_of_iblinkinfo(large):
    subnet, report = large
    end = r'"\s*(\w+)"\s+(\d+)\s+(\d+)\[ *\]'
    pattern = rf"{end} ==\(\s*(\d+)X\s+([\d.]+) Gbps\s+(\w+)/.*==>\s+\w+\s+(\d+)\s+(\d+)\[ *\] "
    lines = re.findall(pattern + r'"(\w+)"', subnet.run("host1", "iblinkinfo", "--line").stdout)
    listed = {
        (frozenset([(a, int(a_lid), int(a_port)), (b, int(b_lid), int(b_port))]),
         int(width), LANE_SPEEDS[gbps], state.lower())
        for a, a_lid, a_port, width, gbps, state, b_lid, b_port, b in lines
    }
    ours = [
        (frozenset((end["description"], end["lid"], end["port"]) for end in link["ends"]),
         link["width"], link["speed"], link["state"])
        for link in report["links"]
    ]
    assert set(ours) == listed
    assert len(ours) == len(listed) == 241


def test_it_looks_the_same_from_a_switch(large):
    subnet, report = large
    assert survey(subnet, host="spine2") == report


def test_one_bad_link_is_found_among_200_hosts(large):
    subnet, _ = large
    setting = 'PerformanceSet "leaf6"[35] PortCounters.SymbolErrorCounter='
    subnet.command(setting + "4711")
    report = survey(subnet)
    subnet.command(setting + "0")
    assert verdicts(report) == [("warning", "link-errors")]
    assert messages(report) == [
        "the link from 'leaf6' port 35 to 'spine1' port 7 has counted errors: "
        "SymbolErrorCounter 4711 at 'leaf6'"
    ]
    counted = [end["errors"] for link in report["links"] for end in link["ends"] if end["errors"]]
    assert counted == [{"SymbolErrorCounter": 4711}]


@pytest.mark.parametrize(
    "counter, count, expected",
    [
        ("PortRcvErrors", 2, [("note", "link-errors")]),
        ("LinkErrorRecoveryCounter", 10, [("warning", "link-errors")]),
        ("LocalLinkIntegrityErrors", 12, [("warning", "link-errors")]),
        ("ExcessiveBufferOverrunErrors", 12, [("warning", "link-errors")]),
        ("LinkDownedCounter", 12, []),
        ("LinkDownedCounter", 200, [("warning", "link-errors")]),
        ("PortXmitDiscards", 5000, [("warning", "link-errors")]),
    ],
)
def test_each_counter_has_its_limit(large, counter, count, expected):
    subnet, _ = large
    subnet.command(f'PerformanceSet "host5"[1] PortCounters.{counter}={count}')
    report = survey(subnet)
    subnet.command(f'PerformanceSet "host5"[1] PortCounters.{counter}=0')
    assert verdicts(report) == expected
    assert all(f"{counter} {count} at 'host5'" in message for message in messages(report))


def test_narrow_slow_and_older_links_are_told_apart(topology, tmp_path):
    topology.cable("leaf0", 3, "host2", 1, "1xEDR")
    topology.cable("leaf1", 36, "spine0", 2, "4xFDR")
    topology.cable("leaf1", 2, "host5", 1, "4xQDR")
    with Subnet(topology, tmp_path) as subnet:
        subnet.start_manager("host0")
        report = survey(subnet)
        text = subnet.run("host1", RAILMPI, "fabric").stdout
    assert verdicts(report) == [
        ("warning", "link-narrow"), ("warning", "link-slow"), ("note", "link-slow")]
    assert messages(report) == [
        "the link from 'leaf0' port 3 to 'host2' port 1 runs at 1x EDR (25 Gb/s), "
        "though both ends can do 4x EDR (100 Gb/s)",
        "the link from 'leaf1' port 36 to 'spine0' port 2 runs at 4x FDR (56 Gb/s), "
        "though both ends can do 4x EDR (100 Gb/s)",
        "most links run at 4x EDR, which the ends of some cannot: "
        "'leaf1' port 2 to 'host5' port 1 (4x QDR)",
    ]
    assert re.search(r"host2 \[1\].*leaf0 \[3\] +1x EDR +active +<- warning\n", text)


def test_a_subnet_that_never_had_a_manager_is_one_finding(tmp_path):
    with Subnet(fat_tree(leaves=10, hosts_per_leaf=20, spines=4), tmp_path) as subnet:
        report = survey(subnet, status=1)
    assert report["subnet_manager"] is None
    assert verdicts(report) == [("error", "no-subnet-manager")]
    assert len(report["hosts"]) == 200
    assert {link["state"] for link in report["links"]} == {"init"}


def test_a_manager_that_hangs_or_dies_is_missed_though_the_links_stay_active(small):
    with small.manager.paused():
        hung = survey(small, status=1)
    small.manager.kill()
    for report in hung, survey(small, status=1):
        assert report["subnet_manager"] is None
        assert verdicts(report) == [("error", "no-subnet-manager")]
        assert {link["state"] for link in report["links"]} == {"active"}
    assert "the one on 'host0' port 1 is silent" in messages(hung)[0]


def test_a_standby_manager_is_listed_and_is_no_fault(small):
    small.start_manager("host6", until="Entering STANDBY state")
    report = survey(small)
    assert report["subnet_manager"]["description"] == "host0"
    assert [(m["description"], m["state"]) for m in report["other_managers"]] == [
        ("host6", "standby")]
    assert report["findings"] == []


def test_two_subnets_that_are_joined_have_two_masters(tmp_path):
    with Subnet(fat_tree(leaves=2, hosts_per_leaf=4, spines=1), tmp_path) as subnet:
        subnet.command('Unlink "leaf1"[36]')
        for host in "host0", "host4":
            subnet.start_manager(host, "--smkey", host[-1])
        subnet.command('ReLink "leaf1"[36]')
        report = survey(subnet, status=1)
    assert verdicts(report)[0] == ("error", "several-subnet-managers")
    assert "'host0' port 1 and 'host4' port 1" in messages(report)[0]


def test_a_link_that_the_manager_has_not_brought_up_is_stuck(small):
    small.command('Unlink "host6"[1]')
    assert survey(small)["findings"] == []
    small.command('ReLink "host6"[1]')
    report = survey(small, status=1)
    assert verdicts(report) == [("error", "link-stuck")]
    assert "'leaf1' port 3 to 'host6' port 1 is up, but stuck in state init" in messages(report)[0]


def test_a_node_that_does_not_answer_is_placed_by_its_cable(small):
    small.command('Error "host6"[1] 100')
    report = survey(small, status=1)
    assert verdicts(report) == [("error", "node-silent")]
    assert "'leaf1' port 3" in messages(report)[0]
    assert len(report["hosts"]) == 7


def test_a_switch_that_keeps_its_ports_to_itself_is_named(small):
    small.command('Error "spine1" 100 21')  # PortInfo
    report = survey(small, status=1)
    assert {code for _, code in verdicts(report)} == {"node-silent"}
    assert any("'spine1' left questions unanswered" in message for message in messages(report))


def test_a_host_without_a_link_says_so(small):
    small.command('Unlink "host1"[1]')
    assert verdicts(survey(small, status=1)) == [("error", "port-down")]


@pytest.mark.parametrize("original, twin, kind, count", [
    ("host2", "host6", "hosts", 8), ("host1", "host6", "hosts", 8),
    ("spine0", "spine1", "switches", 4)])
def test_two_nodes_with_one_guid_are_both_named(small, original, twin, kind, count):
    guid = next(node["guid"] for node in survey(small)[kind] if node["description"] == original)
    small.command(f'Guid "{twin}" {guid}')
    report = survey(small, status=1)
    (message,) = [f["message"] for f in report["findings"] if f["code"] == "duplicate-guid"]
    assert all(word in message for word in (f"'{original}'", f"'{twin}'", f"node GUID {guid}"))
    assert (len(report[kind]), len(report["links"])) == (count, 12)
    assert [code for kind, code in verdicts(report) if kind == "error"] == ["duplicate-guid"]


def test_two_ports_with_one_guid_or_lid_are_both_named(topology, tmp_path):
    topology.cable("leaf1", 9, "host8", 2)
    with Subnet(topology, tmp_path) as subnet:
        subnet.start_manager("host0")
        (port,) = survey(subnet)["hosts"][2]["ports"]
        subnet.command(f'Baselid "host6"[1] {port["lid"]}')
        # ibsim adds a port's number to its node's GUID.
        subnet.command(f'Guid "host8" {int(port["guid"], 16) - 2}')
        report = survey(subnet, status=1)
    assert verdicts(report) == [("error", "duplicate-guid"), ("error", "duplicate-lid")]
    first = "'host2' port 1 (cabled to 'leaf0' port 3) and "
    assert messages(report) == [
        f"{first}'host8' port 2 (cabled to 'leaf1' port 9) share port GUID {port['guid']}",
        f"{first}'host6' port 1 (cabled to 'leaf1' port 3) share LID {port['lid']}",
    ]


def test_descriptions_stay_text_in_every_form(topology, tmp_path):
    hostile = 'a"];n0--n1[x="\\N &lt; <b>\x1b[2J'
    topology.descriptions["host3"] = hostile
    topology.cable("leaf0", 4, "host3", 1, "1xEDR")
    with Subnet(topology, tmp_path) as subnet:
        subnet.start_manager("host0")
        report = survey(subnet)
        text = subnet.run("host1", RAILMPI, "fabric").stdout
        dot = subnet.run("host1", RAILMPI, "fabric", "--dot")
    assert hostile in [host["description"] for host in report["hosts"]]
    shown = hostile.replace("\x1b", "\\x1b")
    assert text.count(shown) == 2 and "\x1b" not in text + dot.stdout + dot.stderr
    graph = json.loads(run([program("dot"), "-Tjson"], input=dot.stdout).stdout)
    drawn = [step.get("text") for node in graph["objects"] for step in node["_ldraw_"]]
    assert shown in drawn and "subnet manager" in drawn
    assert (len(graph["objects"]), len(graph["edges"])) == (12, 12)
    assert [edge["color"] for edge in graph["edges"]].count("darkorange") == 1


def test_a_port_can_be_named_and_a_wrong_name_is_refused(large):
    subnet, _ = large
    assert "Seen from ibsim0:1" in subnet.run("host1", RAILMPI, "fabric", "--device=ibsim0").stdout
    result = subnet.run("host1", RAILMPI, "fabric", "--device", "ibsim0:9", check=False)
    assert result.returncode == 2
    assert "there is no port 'ibsim0:9'; this host has ibsim0:1" in result.stderr


def fake_machine(root, link_layer, node_mode):
    """What the kernel shows of one adapter. Its device node is a file, and registers no agent."""
    port = "class/infiniband/mlx5_0/ports/1"
    files = {
        "class/infiniband_mad/abi_version": "5",
        "class/infiniband_mad/umad0/ibdev": "mlx5_0",
        "class/infiniband_mad/umad0/port": "1",
        "class/infiniband/mlx5_0/node_type": "1: CA",
        "class/infiniband/mlx5_0/node_guid": "0:0:0:1",
        "class/infiniband/mlx5_0/sys_image_guid": "0:0:0:1",
        f"{port}/gids/0": "fe80:0:0:0:0:0:0:1",
        f"{port}/pkeys/0": "0xffff",
        f"{port}/link_layer": link_layer,
        f"{port}/state": "4: ACTIVE",
        **{f"{port}/{name}": "1" for name in
           ("lid", "lid_mask_count", "sm_lid", "sm_sl", "phys_state", "rate", "cap_mask")},
    }
    for name in "class", "dev/infiniband":
        (root / name).mkdir(parents=True)
    for name, text in files.items() if link_layer else ():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    (root / "dev/null").touch()
    if node_mode is not None:
        (root / "dev/infiniband/umad0").touch(node_mode)


@pytest.mark.parametrize(
    "link_layer, node_mode, cause, fix",
    [
        (None, None, "this host has no RDMA adapter", "InfiniBand port"),
        ("Ethernet", 0o600, "RoCE (mlx5_0:1) has no subnet manager", "railmpi doctor"),
        ("InfiniBand", None, "mlx5_0:1 has no device for management packets", "modprobe ib_umad"),
        ("InfiniBand", 0o000, "this user may not send management packets", "as root"),
        ("InfiniBand", 0o600, "as is normal for a virtual function", "hypervisor"),
    ],
)
def test_it_says_why_it_cannot_look(tmp_path, link_layer, node_mode, cause, fix):
    if os.geteuid() != 0:
        unavailable("a private /sys takes root")
    fake_machine(tmp_path, link_layer, node_mode)
    script = ('mount --bind class /sys/class && mount --bind /dev/null dev/null && '
              'mount --rbind dev /dev && exec setpriv --bounding-set=-dac_override "$@"')
    command = "unshare", "--mount", "sh", "-c", script, "sh", RAILMPI, "fabric"
    text = run(command, cwd=tmp_path, check=False)
    assert (text.returncode, text.stderr) == (1, "")
    assert cause in text.stdout and fix in text.stdout and text.stdout.count("\n") == 1
    report = json.loads(run([*command, "--json"], cwd=tmp_path, check=False).stdout)
    assert verdicts(report) == [("error", "fabric-unreadable")]
    assert (report["subnet_manager"], report["hosts"]) == (None, [])

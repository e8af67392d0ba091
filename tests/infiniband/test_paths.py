"""`railmpi paths` against ibsim, and a real OpenSM that routes a ring with LASH."""

import fcntl
import json
import os
import random
import stat
import time

import pytest

from infiniband.ibsim import Subnet, wait_until
from infiniband.paths import Paths, gid_of
from infiniband.topology import ring
from support.needs import unavailable

OTHERS = [gid_of(host) for host in range(16) if host != 1]
FEW = OTHERS[-3:]
NOBODY = 65534


def test_the_paths_are_those_of_saquery_in_the_order_asked(lash, tmp_path):
    levels = set()
    for host in 1, 9:
        paths = Paths(lash, tmp_path, host)
        gids = [gid_of(other) for other in (14, 2, 6, 0, 12, 4, 10, 8)]
        found = paths.resolve(*gids)
        assert found == [{**paths.by_saquery(gid), "source": "sa"} for gid in gids]
        levels |= {path["sl"] for path in found}
    assert len(levels) > 1


def test_warm_paths_serve_and_cold_ones_fail_in_time_while_opensm_is_stopped(paths):
    first = paths.resolve(*FEW)
    with paths.subnet.manager.paused():
        assert paths.resolve(*FEW) == [{**path, "source": "cache"} for path in first]
        start = time.monotonic()
        result = paths.run("resolve", "--json", "--path-timeout=1", FEW[0], OTHERS[0], check=False)
        assert 1 <= time.monotonic() - start < 30
    assert result.returncode == 1
    assert "the subnet administrator at LID 1 gave no answer in 1 s" in result.stderr
    warm, cold = json.loads(result.stdout)["paths"]
    assert (warm["source"], set(cold)) == ("cache", {"dgid", "error"})
    assert paths.sources(OTHERS[0]) == ["sa"]


def test_one_query_serves_all_processes_that_wait(paths):
    with paths.subnet.manager.paused():
        children = [paths.start("resolve", "--json", *OTHERS, log=f"out{i}") for i in range(6)]
        wait_until(lambda: (paths.stats() or {}).get("unanswered"), "a query to go unanswered")
    assert [child.wait(120) for child in children] == [0] * 6
    stats = paths.stats()
    assert stats["paths"] == len(OTHERS)
    assert len(OTHERS) <= stats["queries"] <= len(OTHERS) + stats["unanswered"]


def test_a_process_that_is_killed_in_mid_query_blocks_nobody(paths):
    with paths.subnet.manager.paused():
        child = paths.start("resolve", *FEW, log="killed")
        wait_until(lambda: (paths.stats() or {}).get("queries"), "the query")
        child.kill()
        child.wait()
    assert paths.sources(*FEW) == ["sa"] * 3


def test_a_process_that_is_stopped_with_the_lock_blocks_nobody(paths):
    paths.resolve(FEW[0])
    with open(paths.file) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert paths.sources(*FEW) == ["cache", "sa", "sa"]
        assert paths.stats()["paths"] == 3


def test_changed_lids_and_partitions_are_picked_up(tmp_path):
    with Subnet(ring(switches=3, hosts_per_switch=2), tmp_path) as subnet:
        paths, gid = Paths(subnet, tmp_path), gid_of(4)

        def manage(host, lids, *options):
            state = tmp_path / f"opensm-{host}"
            state.mkdir(exist_ok=True)
            lines = [f"{0x100001 + 3 * h:#018x} {lid:#x} {lid:#x}\n\n" for h, lid in lids.items()]
            (state / "guid2lid").write_text("".join(lines))
            return subnet.start_manager(host, *options)

        def seen():
            (path,) = paths.resolve(gid)
            return path["dlid"], path["source"]

        manager = manage("host0", {0: 100, 1: 101, 2: 102, 4: 104})
        assert (seen(), seen()) == ((104, "sa"), (104, "cache"))
        manager.kill()
        manager = manage("host0", {0: 100, 1: 201, 2: 102, 4: 204})
        assert (seen(), seen()) == ((204, "sa"), (204, "cache")), "this host's own LID"
        manager.kill()
        manager = manage("host2", {0: 100, 1: 201, 2: 102, 4: 304})
        assert seen() == (304, "sa"), "the subnet manager's LID"
        manager.kill()
        partitions = tmp_path / "partitions"
        partitions.write_text("Default=0x7fff : ALL=full;\nOurs=0x12 : ALL=full;\n")
        manage("host2", {0: 100, 1: 201, 2: 102, 4: 404}, "-P", partitions)
        assert seen() == (404, "sa"), "the P_Keys"
        assert paths.sources("--pkey=0x12", gid) + paths.sources("--pkey=0x8012", gid) == [
            "sa", "cache"]


def test_each_class_has_the_service_level_of_the_policy(tmp_path):
    policy = tmp_path / "policy"
    policy.write_text(
        "qos-levels\nqos-level\nname: DEFAULT\nsl: 1\nend-qos-level\n"
        "qos-level\nname: Fast\nsl: 5\nmtu-limit: 3\nend-qos-level\nend-qos-levels\n"
        "qos-match-rules\nqos-match-rule\nqos-class: 96\nqos-level-name: Fast\n"
        "end-qos-match-rule\nend-qos-match-rules\n")
    with Subnet(ring(switches=3, hosts_per_switch=2), tmp_path) as subnet:
        subnet.start_manager("host0", "-Q", "-Y", policy)
        paths = Paths(subnet, tmp_path)
        found = [paths.resolve(f"--traffic-class={n}", gid_of(4))[0] for n in (0, 96, 0, 96)]
    assert [(path["sl"], path["mtu"], path["source"]) for path in found] == [
        (1, 2048, "sa"), (5, 1024, "sa"), (1, 2048, "cache"), (5, 1024, "cache")]


def test_list_stats_and_flush(paths):
    assert paths.run("list").stdout == "Nothing is cached.\n"
    resolved = paths.resolve(*FEW)
    paths.resolve(FEW[0])
    listed = json.loads(paths.run("list", "--json").stdout)["paths"]
    assert [(p["dgid"], p["dlid"], p["sl"], p["sgid"], p["pkey"]) for p in listed] == [
        (p["dgid"], p["dlid"], p["sl"], paths.gid, "0xffff") for p in resolved]
    assert paths.run("list").stdout.splitlines()[1].split()[:2] == [FEW[0], str(listed[0]["dlid"])]
    stats = paths.stats()
    assert (stats["paths"], stats["hits"], stats["queries"] - stats["unanswered"]) == (3, 1, 3)
    assert paths.run("flush").stdout == "Dropped 3 paths.\n"
    assert paths.sources(FEW[0]) == ["sa"]


def test_a_gid_may_be_written_in_full_and_twice(paths):
    found = paths.resolve("FE80:0000:0000:0000:0000:0000:0010:0007", " fe80::10:7")
    assert [path["dgid"] for path in found] == ["fe80::10:7"] * 2
    assert paths.stats()["paths"] == 1


def test_a_gid_that_nobody_has_fails_alone(paths):
    result = paths.run("resolve", "fe80::dead", FEW[0], check=False)
    assert result.returncode == 1 and FEW[0] in result.stdout
    assert result.stderr == (
        "railmpi: no path to fe80::dead: the subnet administrator at LID 1 knows no such path\n")


@pytest.mark.parametrize("words, complaint", [
    ([], "name at least one GID"),
    (["node7"], "'node7' is not the GID of an InfiniBand port"),
    (["10.0.0.1"], "is not the GID"),
    (["ff12::1"], "is not the GID"),
    (["--pkey=0x33", "fe80::1"], "ibsim0:1 is not in the partition 0x0033"),
    (["--path-timeout=0", "fe80::1"], "expected a time"),
])
def test_bad_input_is_refused(paths, words, complaint):
    result = paths.run("resolve", *words, check=False)
    assert result.returncode == 2 and complaint in result.stderr


def flip_a_bit_of_each_entry(data):
    for block in range(1024, len(data), 1024):
        data[block + 32 + 41] ^= 1  # the destination's LID
    return data


@pytest.mark.parametrize("damage", [
    lambda data: b"",
    lambda data: data[:100],
    lambda data: data[:1024],
    lambda data: random.Random(1).randbytes(len(data)),
    lambda data: b"\x01" + data[1:] if data[0] != 1 else b"\x02" + data[1:],
    flip_a_bit_of_each_entry,
], ids=["empty", "half a header", "only the header", "noise", "header", "entries"])
def test_a_damaged_cache_is_rebuilt_and_not_believed(paths, damage):
    right = paths.resolve(*FEW)
    paths.file.write_bytes(damage(bytearray(paths.file.read_bytes())))
    assert paths.resolve(*FEW) == right
    assert paths.sources(*FEW) == ["cache"] * 3


def test_the_cache_is_private_and_one_that_was_not_is_replaced(paths, tmp_path):
    def modes():
        return [stat.S_IMODE(path.lstat().st_mode) for path in (paths.folder, paths.file)]

    paths.resolve(FEW[0])
    assert modes() == [0o700, 0o600]
    paths.folder.chmod(0o777)
    paths.file.chmod(0o666)
    assert (paths.sources(FEW[0]), modes()) == (["sa"], [0o700, 0o600])
    precious = tmp_path / "precious"
    precious.write_text("keep")
    paths.file.unlink()
    paths.file.symlink_to(precious)
    assert (paths.sources(FEW[0]), modes(), precious.read_text()) == (
        ["sa"], [0o700, 0o600], "keep")


def test_another_users_folder_is_neither_read_nor_written(paths):
    if os.geteuid() != 0:
        unavailable("only root can give a folder away")
    paths.resolve(FEW[0])
    before = paths.file.read_bytes()
    os.chown(paths.folder, NOBODY, NOBODY)
    result = paths.run("resolve", "--json", FEW[0])
    assert json.loads(result.stdout)["paths"][0]["source"] == "sa"
    assert "belongs to another user" in result.stderr and "[path-cache-unshared]" in result.stderr
    assert paths.file.read_bytes() == before

"""What the guests boot from: an initramfs with the drivers, the keys and each host's settings."""

import lzma
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from lab.topology import MANAGEMENT, NETWORKS, host_name
from support.paths import BUILD, CACHE, KERNEL, ROOT
from support.process import run

SCRIPTS = Path(__file__).with_name("guest")
# Others can be loaded with modprobe once the guest is up.
MODULES = (
    "virtio_pci", "9pnet_virtio", "9p", "overlay", "virtio_net", "crc32_generic", "rdma_rxe",
    "rdma_ucm",
)
USER = "mpi"
USER_IDS = {"root": 0, USER: 1000}
SSH_CONFIG = """\
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
KexAlgorithms curve25519-sha256
LogLevel ERROR
"""


def kernel_version() -> str:
    return next((KERNEL / "lib/modules").iterdir()).name


def kernel_image() -> Path:
    return KERNEL / f"boot/vmlinuz-{kernel_version()}"


def write_initramfs(folder: Path, hosts: Sequence[int], live: Sequence[Path]) -> Path:
    """Also leaves in `folder` the key that opens every account."""
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"])
    run(["dropbearkey", "-t", "ed25519", "-f", folder / "host-key"])
    contents = {
        "init": (SCRIPTS / "init").read_bytes(),
        "bin/busybox": Path("/bin/busybox").read_bytes(),
        "live.list": _lines(live),
        "reachable.list": _lines([*live, ROOT, BUILD, CACHE]),
        **_modules(),
        **{f"files/{name}": data for name, data in _guest_files(folder, hosts).items()},
    }
    tree = folder / "initramfs"
    for name, data in contents.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(data)
    paths = sorted(tree.rglob("*"))
    for path in paths:
        path.chmod(0o755)
    archive = folder / "initramfs.cpio"
    names = "".join(f"{path.relative_to(tree)}\n" for path in paths)
    run(["cpio", "--create", "--format=newc", "-O", archive], input=names, cwd=tree)
    shutil.rmtree(tree)
    return archive


def _lines(items: Iterable[object]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def _modules() -> dict[str, bytes]:
    """MODULES and those they need, under names that sort in the order of loading."""
    modprobe = ["/sbin/modprobe", "--show-depends", "--ignore-install", "--all"]
    plan = run([*modprobe, "-d", KERNEL, "-S", kernel_version(), *MODULES]).stdout.splitlines()
    files = dict.fromkeys(line[7:].strip() for line in plan if line.startswith("insmod "))
    modules = {}
    for position, file in enumerate(files):
        data = Path(file).read_bytes()
        modules[f"modules/{position:02}.ko"] = lzma.decompress(data) if file[-3:] == ".xz" else data
    return modules


def _guest_files(folder: Path, hosts: Sequence[int]) -> dict[str, bytes]:
    """The files that replace the machine's own, so that none of its accounts or names show."""
    addresses = (f"{MANAGEMENT.ipv4(host)} {host_name(host)}" for host in hosts)
    files = {
        "etc/passwd": _lines(
            f"{name}:x:{uid}:{uid}::/run/lab/home/{name}:/bin/sh" for name, uid in USER_IDS.items()
        ),
        "etc/group": _lines(f"{name}:x:{uid}:" for name, uid in USER_IDS.items()),
        "etc/shadow": b"",
        "etc/hosts": _lines(["127.0.0.1 localhost", "::1 localhost", *addresses]),
        "etc/nsswitch.conf": _lines(f"{table}: files" for table in ("passwd", "group", "hosts")),
        "etc/ssh/ssh_config": SSH_CONFIG.encode(),
        "run/lab/boot": (SCRIPTS / "boot").read_bytes(),
        "run/lab/host-key": (folder / "host-key").read_bytes(),
        "run/lab/kernel-folder": bytes(KERNEL),
    }
    for name in USER_IDS:
        files[f"run/lab/home/{name}/.ssh/id_ed25519"] = (folder / "key").read_bytes()
        files[f"run/lab/home/{name}/.ssh/authorized_keys"] = (folder / "key.pub").read_bytes()
    for host in hosts:
        files[f"run/lab/{host_name(host)}.ip"] = _lines(_ip_commands(host))
    return files


def _ip_commands(host: int) -> Iterable[str]:
    yield "link set lo up"
    for network in NETWORKS:
        yield f"link set {network.interface} mtu {network.mtu} up"
        yield f"address add {network.ipv4(host)}/24 dev {network.interface}"
        yield f"address add {network.ipv6(host)}/64 dev {network.interface}"

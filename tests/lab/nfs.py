"""An NFS server on the first guest, which every guest mounts.

To run another program against it, from tests/:  python3 -m lab.nfs SOURCE RANKS...
The program runs in a mounted folder, with the server's own path of that folder as its argument.
Only rank 0 is sure to be on the server.
"""

import contextlib
import shutil
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from lab.cluster import Lab
from lab.topology import MANAGEMENT
from support.compiler import Compiler
from support.process import Result

TOOLS = ("exportfs", "mount.nfs", "rpc.mountd", "rpc.nfsd", "rpc.statd", "rpcbind")
VERSIONS = ("vers=3", "vers=4.2")
EXPORT = Path("/run/nfs/export")
MOUNT = Path("/run/nfs/mount")

# Version 3 locks through these two.
START_CLIENT = f"""
modprobe -a nfsv3 nfsv4
mkdir -p {MOUNT} /run/rpcbind /var/lib/nfs
mount -t tmpfs tmpfs /var/lib/nfs
mkdir /var/lib/nfs/sm /var/lib/nfs/sm.bak
printf 'rpc:x:2:2::/:/bin/false\\n_rpc:x:2:2::/:/bin/false\\n' >>/etc/passwd
rpcbind
rpc.statd --no-notify
"""
STOP_CLIENT = """
kill $(cat /run/rpc.statd.pid) $(pidof rpcbind)
sed -i '/^_\\?rpc:/d' /etc/passwd
umount --lazy /var/lib/nfs
"""
# Without leases the server delegates nothing, and each client trusts its caches the longest.
START_SERVER = f"""
modprobe nfsd
mkdir -p {EXPORT}
mount -t tmpfs tmpfs {EXPORT}
mount -t nfsd nfsd /proc/fs/nfsd
touch /var/lib/nfs/etab /var/lib/nfs/rmtab
echo 0 >/proc/sys/fs/leases-enable
exportfs -i -o rw,fsid=0,no_subtree_check {MANAGEMENT.ipv4(0)}/24:{EXPORT}
rpc.mountd
rpc.nfsd --grace-time 10 4
echo Y >/proc/fs/nfsd/v4_end_grace
echo Y >/proc/fs/lockd/nlm_end_grace
"""
STOP_SERVER = f"""
rpc.nfsd 0
exportfs -ua
kill $(pidof rpc.mountd)
echo 1 >/proc/sys/fs/leases-enable
umount --lazy /proc/fs/nfsd {EXPORT}
"""


def missing_tools() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool, path="/usr/sbin:/sbin")]


@contextlib.contextmanager
def serving(lab: Lab) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for guest in lab.guests:
            guest.administer(START_CLIENT)
            undo.callback(guest.administer, STOP_CLIENT)
        lab.guests[0].administer(START_SERVER)
        undo.callback(lab.guests[0].administer, STOP_SERVER)
        yield


@contextlib.contextmanager
def mounted(lab: Lab, options: str) -> Iterator[None]:
    # Version 4 shows the export as its root.
    source = f"{MANAGEMENT.ipv4(1)}:{'/' if 'vers=4' in options else EXPORT}"
    with contextlib.ExitStack() as undo:
        for guest in lab.guests:
            guest.administer(f"mount -t nfs -o {options} {source} {MOUNT}")
            undo.callback(guest.administer, f"umount {MOUNT}")
        yield


def run_in_new_folder(lab: Lab, program: Path, ranks: int) -> Result:
    """Neighbouring ranks are on different guests."""
    name = uuid.uuid4().hex
    lab.guests[0].run("mkdir", MOUNT / name)
    hosts = ",".join(f"{guest.name}:{ranks}" for guest in lab.guests)
    options = "--host", hosts, "--map-by", "node", "-n", ranks, "--wdir", MOUNT / name
    return lab.mpiexec(*options, program, EXPORT / name, timeout=300, check=False)


def main(source: str, *sizes: str) -> int:
    status = 0
    with Lab.start() as lab, serving(lab):
        program = Compiler(lab.share)(Path(source))
        for version in VERSIONS:
            with mounted(lab, version):
                for ranks in sizes:
                    job = run_in_new_folder(lab, program, int(ranks))
                    print(f"{version}, {ranks} ranks: {job.stdout}{job.stderr}".rstrip())
                    status |= job.returncode
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)

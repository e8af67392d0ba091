"""The namespaces that hold a lab: its bridges, its guests and whatever else it starts."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lab.topology import MANAGEMENT, NETWORKS, SWITCH
from support.process import Result, Word, run

# The first process of a PID namespace: when it ends, the kernel ends all the others. It waits for
# a line or for the end of its input, so the death of its owner, however sudden, stops the lab.
KEEPER = 'echo; exec >/dev/null 2>&1; read -r line; rm -rf -- "$1"'
VLAN_TAG_BYTES = 4


class Switch:
    """`folder` holds the lab's state, and is removed when the lab stops."""

    def __init__(self, folder: Path, keeper: subprocess.Popen[bytes] | None = None) -> None:
        self.folder = folder
        self._keeper = keeper
        self._namespaces = Path("/proc", (folder / "keeper.pid").read_text(), "ns")

    @classmethod
    def create(cls, *, outlive_caller: bool) -> "Switch":
        folder = Path(tempfile.mkdtemp(prefix="railmpi-lab-")).resolve()
        os.mkfifo(folder / "stop")
        with open(folder / "stop", "r+b", buffering=0) as endless:
            keeper = subprocess.Popen(
                ["unshare", "--net", "--pid", "--kill-child", "sh", "-c", KEEPER, "-", folder],
                stdin=endless if outlive_caller else subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        assert keeper.stdout is not None
        with keeper.stdout:
            complaint = keeper.stdout.readline().decode().strip()
        if complaint:
            raise OSError(f"cannot make the lab's namespaces: {complaint}")
        (folder / "keeper.pid").write_text(str(keeper.pid))
        return cls(folder, keeper)

    def command(self, command: Sequence[Word]) -> list[str]:
        """The words that run `command` inside the namespaces."""
        net, pid = self._namespaces / "net", self._namespaces / "pid_for_children"
        return ["nsenter", f"--net={net}", f"--pid={pid}", *map(str, command)]

    def run(self, *command: Word, input: str | None = None) -> Result:
        return run(self.command(command), input=input)

    def wire(self, hosts: Sequence[int]) -> None:
        """Makes a bridge for each network, with a port for each host."""
        lines = ["link set lo up"]
        for network in NETWORKS:
            mtu = network.mtu + VLAN_TAG_BYTES
            lines.append(f"link add {network.name} up type bridge mcast_snooping 0")
            for port in map(network.port, hosts):
                lines.append(f"tuntap add {port} mode tap")
                lines.append(f"link set {port} mtu {mtu} master {network.name} up")
        lines.append(f"address add {MANAGEMENT.ipv4(SWITCH)}/24 dev {MANAGEMENT.name}")
        lines.append(f"address add {MANAGEMENT.ipv6(SWITCH)}/64 dev {MANAGEMENT.name} nodad")
        self.run("ip", "-batch", "-", input="\n".join(lines))

    def stop(self) -> None:
        if self._keeper is not None and self._keeper.stdin is not None:
            self._keeper.stdin.close()
            self._keeper.wait()
        else:
            with open(self.folder / "stop", "r+b", buffering=0) as stop:
                stop.write(b"\n")

    @staticmethod
    def is_waiting(folder: Path) -> bool:
        """Whether a lab that outlived its caller still runs in `folder`."""
        try:
            os.close(os.open(folder / "stop", os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

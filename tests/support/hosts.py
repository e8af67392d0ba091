"""Hosts that are namespaces of this machine. They share its files, and a network of their own."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

from support.needs import unavailable
from support.process import run


@contextlib.contextmanager
def namespace_hosts(count: int) -> Iterator[list[list[str]]]:
    """The words that run a command on each. Host N is hostN, at 10.9.0.N."""
    if os.geteuid() != 0:
        unavailable("network namespaces need root")
    with contextlib.ExitStack() as stack:
        hosts: list[list[str]] = []
        for number in range(1, count + 1):
            command = "unshare", "-nu", "sh", "-c", f"hostname host{number}; echo; read -r line"
            keeper = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            assert keeper.stdout and keeper.stdout.readline()
            lines = ["link set lo up", "link add lan up type bridge"]
            lines.append(f"address add 10.9.0.{number}/24 dev lan")
            # Every host has this address, as with a bridge for containers.
            lines += ["link add same up type bridge", "address add 172.17.0.1/16 dev same"]
            if hosts:
                wire = f"link add to{number} up master lan type veth peer wire netns {keeper.pid}"
                run([*hosts[0], "ip", *wire.split()])
                lines.append("link set wire up master lan")
            hosts.append(["nsenter", "--net", "--uts", f"--target={keeper.pid}"])
            run([*hosts[-1], "ip", "-batch", "-"], input="\n".join(lines))
        yield hosts

"""QEMU guests host1, host2, ... with two SoftRoCE rails. They see the checkout as it changes."""

import argparse
import os
import shlex
import subprocess
import sys

from lab import image
from lab.cluster import Guest, Lab, obstacle
from lab.switch import Switch
from lab.topology import NETWORKS
from support.paths import BUILD, ROOT

CURRENT = BUILD / "lab"  # A link to the state of this checkout's lab.
MOST_HOSTS = 32


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev lab", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    up = actions.add_parser("up", help="boot the guests")
    up.add_argument("hosts", type=int, nargs="?", default=2, choices=range(1, MOST_HOSTS + 1),
                    metavar="HOSTS", help="how many (default: 2)")
    up.add_argument("--cpus", type=int, default=1, help="per guest (default: 1)")
    run = actions.add_parser("run", help="run a command on a guest; with none, open a shell")
    run.add_argument("--root", action="store_true", help=f"as root rather than as {image.USER}")
    run.add_argument("host", type=int)
    switch = actions.add_parser("switch", help="run a command beside the bridges, such as tcpdump")
    cable = actions.add_parser("cable", help="pull or plug a cable at the switch")
    cable.add_argument("host", type=int)
    cable.add_argument("network", choices=[network.name for network in NETWORKS])
    cable.add_argument("state", choices=["up", "down"])
    actions.add_parser("down", help="stop the guests")
    once = actions.add_parser("once", help="boot two guests, run a command on host1, stop them")
    for action in run, switch, once:
        action.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args()


def start(hosts: int, cpus: int, *, detach: bool) -> Lab:
    if reason := obstacle():
        raise OSError(reason)
    print(f"lab: booting {hosts} emulated guests", file=sys.stderr)
    live = [ROOT] if BUILD.is_relative_to(ROOT) else [ROOT, BUILD]
    return Lab.start(hosts, cpus=cpus, live=live, detach=detach)


def running_lab() -> Lab:
    if not Switch.is_waiting(CURRENT):
        raise OSError("no lab is up; start one with ./dev lab up")
    return Lab(Switch(CURRENT.resolve()))


def find_guest(lab: Lab, number: int) -> Guest:
    if not 1 <= number <= len(lab.guests):
        raise OSError(f"there is no host {number}; the lab has hosts 1 to {len(lab.guests)}")
    return lab.guests[number - 1]


def run_on(guest: Guest, command: list[str], user: str) -> int:
    script = (
        f'cd {shlex.quote(os.getcwd())}; export PATH={shlex.quote(str(BUILD / "bin"))}:"$PATH"; '
        f'exec {shlex.join(command or ["bash"])}'
    )
    return subprocess.call(guest.ssh(script, user=user, options=[] if command else ["-t"]))


def act(arguments: argparse.Namespace) -> int:
    match arguments.action:
        case "up":
            if Switch.is_waiting(CURRENT):
                raise OSError("a lab is up already; stop it with ./dev lab down")
            BUILD.mkdir(exist_ok=True)
            CURRENT.unlink(missing_ok=True)
            CURRENT.symlink_to(start(arguments.hosts, arguments.cpus, detach=True).switch.folder)
        case "down":
            if Switch.is_waiting(CURRENT):
                running_lab().switch.stop()
            CURRENT.unlink(missing_ok=True)
        case "once":
            with start(2, 1, detach=False) as lab:
                return run_on(lab.guests[0], arguments.command, image.USER)
        case "run":
            user = "root" if arguments.root else image.USER
            return run_on(find_guest(running_lab(), arguments.host), arguments.command, user)
        case "switch":
            return subprocess.call(running_lab().switch.command(arguments.command))
        case "cable":
            lab = running_lab()
            (network,) = (network for network in NETWORKS if network.name == arguments.network)
            lab.set_cable(find_guest(lab, arguments.host), network, plugged=arguments.state == "up")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(act(parse_arguments()))
    except OSError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

"""Keeps test traffic off the machine's networks."""

import ctypes
import os

from support.process import run

CLONE_NEWNET = 0x40000000


def keep_only_loopback() -> bool:
    """Moves this process and its future children to a new network namespace, if it may."""
    if os.geteuid() != 0 or ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        return False
    run(["ip", "link", "set", "lo", "up"])
    return True

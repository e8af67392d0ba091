"""Fuzzes for longer than the tests do, and keeps what it learns in build/fuzz."""

import argparse
import subprocess
import sys

from fuzz import TARGETS, command
from support.paths import BUILD


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    for target in set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {target}")
    limit = f"-max_total_time={max(arguments.seconds, 1)}"
    for target in arguments.targets or TARGETS:
        if status := subprocess.call(command(target, BUILD / "fuzz" / target, limit)):
            return status
    return 0


sys.exit(main())

"""Runs benchmarks. A figure is the median of the rounds; a ratio is RailMPI's over its peer's."""

import argparse
import sys

from bench import applications, footprint, growth, one_host, overheads, paths, rails, rdma, scale
from bench.session import Session, Unavailable
from support.isolation import keep_only_loopback
from support.process import CommandFailed

BENCHMARKS = {
    "pingpong": one_host.pingpong,
    "sizes": one_host.sizes,
    "barrier": one_host.barrier,
    "overheads": overheads.overheads,
    "applications": applications.applications,
    "shared-memory": footprint.shared_memory,
    "idle-poll": footprint.idle_poll,
    "rank-memory": footprint.rank_memory,
    "growth": growth.growth,
    "strangers": scale.strangers,
    "rdma": rdma.rdma,
    "against-ucx": rdma.against_ucx,
    "instructions": rdma.instructions,
    "striping": rails.striping,
    "stall": rails.stall,
    "connect": paths.connect,
    "planning": paths.planning,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="\n".join(f"{name:15}{run.__doc__}" for name, run in BENCHMARKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    keep_only_loopback()
    status = 0
    with Session(arguments.rounds) as session:
        for name in arguments.names or BENCHMARKS:
            print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
            try:
                BENCHMARKS[name](session)
            except Unavailable as reason:
                print(f"  skipped: {reason}")
            except CommandFailed as failure:
                print(f"  failed: {failure}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())

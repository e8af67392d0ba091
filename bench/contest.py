"""Runs a program that uses programs/timing on RailMPI and on its peers in turn, and makes rows."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from bench.leads import MIXED, Row, Sample, like_with_like, nearest_line_time
from bench.libraries import RAILMPI, SOURCES, Mpi, Placement
from bench.session import Session
from support.process import CommandFailed, Word

TIMING = SOURCES / "timing/timing.c"
SAMPLE = re.compile(r"^([a-z]\S*) (\d+\.\d+) (-?\d+\.\d+) (-?\d+\.\d+)$", re.MULTILINE)
MOST_EXTRA_ROUNDS = 2
# Line times that differ by more than this factor mean that the cores have moved.
MOVED = 1.5


class Job(NamedTuple):
    ranks: int
    # It runs the cases whose names begin with one of these.
    cases: Sequence[str] = ("",)


Entrant = Callable[[Job], Iterable[tuple[str, Sample]]]


def samples_in(output: str) -> list[tuple[str, Sample]]:
    """Those of the batches during which the cores stayed where they were."""
    samples = []
    for case, *figures in SAMPLE.findall(output):
        time, *line_times = map(float, figures)
        if 0 <= max(line_times) <= MOVED * min(line_times):
            samples.append((case, Sample(time, line_times[-1])))
    return samples


def entrant(mpi: Mpi, placement: Placement, *command: Word) -> Entrant:
    def start(job: Job) -> list[tuple[str, Sample]]:
        choice = {"BENCH_CASES": " ".join(job.cases)}
        return samples_in(mpi.run("-n", job.ranks, *command, placement=placement, env=choice))

    return start


def narrowed(jobs: Iterable[Job], group: str, only: str) -> list[Job]:
    """What is left of a group's jobs under --only [GROUP/]PREFIX."""
    wanted_group, _, prefix = only.rpartition("/")
    if wanted_group not in ("", group):
        return []
    left = []
    for job in jobs:
        alike = (case for case in job.cases if case.startswith(prefix) or prefix.startswith(case))
        if cases := [max(case, prefix, key=len) for case in alike]:
            left.append(Job(job.ranks, cases))
    return left


class Samples:
    """By case and by entrant."""

    def __init__(self) -> None:
        self.of: dict[str, dict[str, list[Sample]]] = defaultdict(lambda: defaultdict(list))

    def nearest(self) -> float:
        return nearest_line_time(
            sample for by_name in self.of.values() for found in by_name.values() for sample in found
        )

    def unsettled(self, job: Job, entrants: int) -> list[str]:
        """The job's cases in which not all entrants have met the cores in one state."""
        nearest = self.nearest()
        return [
            case for case, by_name in self.of.items()
            if case.startswith(tuple(job.cases))
            and (len(by_name) < entrants or like_with_like(by_name, nearest)[0] == MIXED)
        ]


def contest(
    session: Session,
    jobs: Sequence[Job],
    ours: Mapping[str, Entrant],
    peers: Mapping[str, Entrant],
    family_of: Callable[[str, str], str],
) -> list[Row]:
    """Each of `ours` gives a group of rows its name. `family_of` takes the group and the case."""
    groups = [group for group in ours if narrowed(jobs, group, session.only)]
    if not groups or not peers:
        return []
    jobs = narrowed(jobs, groups[0], session.only)
    entrants = {**peers, **{group: ours[group] for group in groups}}
    samples = Samples()

    def take_turns(job: Job) -> None:
        for name, start in entrants.items():
            try:
                for case, sample in start(job):
                    samples.of[case][name].append(sample)
            except CommandFailed as failure:
                if name in groups:
                    raise
                print(f"  {name} failed, and has no samples from: {failure}", file=sys.stderr)

    for job in [*jobs] * session.rounds:
        take_turns(job)
    for job in [*jobs] * MOST_EXTRA_ROUNDS:
        if cases := samples.unsettled(job, len(entrants)):
            take_turns(Job(job.ranks, cases))

    rows, nearest = [], samples.nearest()
    for group in groups:
        for case, by_name in samples.of.items():
            theirs = {name: found for name, found in by_name.items() if name in peers}
            if theirs and group in by_name:
                cores, times = like_with_like({**theirs, RAILMPI.name: by_name[group]}, nearest)
                rows.append(Row(f"{group}/{case}", family_of(group, case), cores, times))
    return rows

"""From samples to leads. A lead is the fastest peer's time divided by RailMPI's."""

import csv
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.libraries import PEERS, RAILMPI

LIBRARIES = [library.name for library in (*PEERS, RAILMPI)]
MIXED = "mixed"


class Sample(NamedTuple):
    microseconds: float
    # What a cache line took between the two ranks' cores meanwhile, or 0 if that was not measured.
    line_time: float


class Row(NamedTuple):
    name: str
    family: str
    cores: str
    times: Mapping[str, float]

    @property
    def lead(self) -> float:
        best = min(time for library, time in self.times.items() if library != RAILMPI.name)
        return best / self.times[RAILMPI.name]


def nearest_line_time(samples: Iterable[Sample]) -> float:
    """That of the cores at their nearest, but for a few outliers."""
    times = sorted(sample.line_time for sample in samples)
    return times[len(times) // 50] if times else 0


def like_with_like(
    samples: Mapping[str, Sequence[Sample]], nearest: float
) -> tuple[str, dict[str, float]]:
    """The state of the cores that all libraries met most, and each one's median in that state.
    A state is named by its line time."""

    def in_state(apart: bool) -> Mapping[str, Sequence[Sample]]:
        return {
            library: [sample for sample in found if (sample.line_time > 2 * nearest) == apart]
            for library, found in samples.items()
        }

    alike = max(in_state(False), in_state(True), key=lambda each: min(map(len, each.values())))
    if all(alike.values()):
        line_time = statistics.median(each.line_time for found in alike.values() for each in found)
        state = f"{line_time * 1000:.0f} ns" if line_time else "-"
    else:
        state, alike = MIXED, samples
    return state, {
        library: statistics.median(sample.microseconds for sample in found)
        for library, found in alike.items()
    }


def grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def table(rows: Iterable[Row]) -> list[str]:
    def line(name: str, cores: str, times: Iterable[str], lead: str) -> str:
        return f"  {name:48}{cores:>7}" + "".join(f"{time:>12}" for time in times) + f"{lead:>7}"

    lines = [line("microseconds", "cores", LIBRARIES, "lead")]
    for row in rows:
        times = (f"{row.times[name]:.3f}" if name in row.times else "-" for name in LIBRARIES)
        lines.append(line(row.name, row.cores, times, f"{row.lead:.2f}"))
    return lines


def summary(groups: Mapping[str, Sequence[Row]]) -> list[str]:
    """Each group's geometric mean and its worst row."""
    lines = [f"  {'':48}{'rows':>6}{'lead':>7}{'worst':>7}"]
    for name, rows in groups.items():
        if rows:
            mean = statistics.geometric_mean(row.lead for row in rows)
            worst = min(rows, key=lambda row: row.lead)
            lines.append(f"  {name:48}{len(rows):6}{mean:7.2f}{worst.lead:7.2f}  {worst.name}")
    return lines


def save(rows: Iterable[Row], path: Path) -> None:
    """Writes what scripts/plot_leads.py reads."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["family", "row", "cores", *LIBRARIES, "lead"])
        for row in rows:
            times = (f"{row.times[name]:.5g}" if name in row.times else "" for name in LIBRARIES)
            writer.writerow([row.family, row.name, row.cores, *times, f"{row.lead:.4g}"])

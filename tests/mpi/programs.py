"""The MPI test programs: every C file in this folder and below, but for those in special/.

A program passes by exiting with 0 and printing nothing. A comment such as "ranks: 2 5" names the
sizes of job that it runs in; the first is used where only one is run.
"""

import re
from pathlib import Path
from typing import NamedTuple

DEFAULT_RANKS = (4, 1, 3)


class Program(NamedTuple):
    source: Path
    ranks: tuple[int, ...]

    @property
    def name(self) -> str:
        return self.source.stem


def _read(source: Path) -> Program:
    stated = re.search(r"\branks: (\d+(?: \d+)*)", source.read_text(encoding="utf-8"))
    return Program(source, tuple(map(int, stated[1].split())) if stated else DEFAULT_RANKS)


PROGRAMS = [
    _read(source)
    for source in sorted(Path(__file__).parent.rglob("*.c"))
    if source.parent.name != "special"
]

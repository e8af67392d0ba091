"""Compiles MPI programs as their users would."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from support.paths import BUILD, SANITIZED_BUILD, TSAN_BUILD
from support.process import Word, run


class Wrappers(NamedTuple):
    c: Word
    cxx: Word
    fortran: Word

    def for_source(self, source: Path) -> Word:
        return {".c": self.c, ".cpp": self.cxx}.get(source.suffix, self.fortran)


def _ours(build: Path) -> Wrappers:
    return Wrappers(build / "bin/mpicc", build / "bin/mpicxx", build / "bin/mpifort")


WRAPPERS = {
    "standard": _ours(BUILD),
    "asan": _ours(SANITIZED_BUILD),
    "tsan": _ours(TSAN_BUILD),
    "mpich": Wrappers("mpicc.mpich", "mpicxx.mpich", "mpifort.mpich"),
    "openmpi": Wrappers("mpicc.openmpi", "mpicxx.openmpi", "mpifort.openmpi"),
}


class Compiler:
    """Builds each combination of source, ABI and flags once, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._programs: dict[tuple[Word, ...], Path] = {}

    def __call__(self, source: Path, abi: str = "standard", flags: Sequence[Word] = ()) -> Path:
        source = Path(source).resolve()
        command = (WRAPPERS[abi].for_source(source), source, *flags, "-lm")
        if command not in self._programs:
            program = self._folder / f"{abi}-{len(self._programs)}" / source.stem
            program.parent.mkdir(parents=True, exist_ok=True)
            # A Fortran compiler leaves its modules where it runs.
            run([*command, "-o", program], timeout=180, cwd=program.parent)
            self._programs[command] = program
        return self._programs[command]

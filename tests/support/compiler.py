"""Compiles MPI programs as their users would."""

from collections.abc import Sequence
from pathlib import Path

from support.paths import BUILD, TSAN_BUILD
from support.process import Word, run

WRAPPERS: dict[str, tuple[Word, Word]] = {
    "standard": (BUILD / "bin/mpicc", BUILD / "bin/mpicxx"),
    "tsan": (TSAN_BUILD / "bin/mpicc", TSAN_BUILD / "bin/mpicxx"),
    "mpich": ("mpicc.mpich", "mpicxx.mpich"),
}


class Compiler:
    """Builds each combination of source, ABI and flags once, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._programs: dict[tuple[Word, ...], Path] = {}

    def __call__(self, source: Path, abi: str = "standard", flags: Sequence[Word] = ()) -> Path:
        source = Path(source).resolve()
        c_wrapper, cxx_wrapper = WRAPPERS[abi]
        command = (c_wrapper if source.suffix == ".c" else cxx_wrapper, source, *flags, "-lm")
        if command not in self._programs:
            program = self._folder / f"{abi}-{len(self._programs)}" / source.stem
            program.parent.mkdir(parents=True, exist_ok=True)
            run([*command, "-o", program], timeout=180)
            self._programs[command] = program
        return self._programs[command]

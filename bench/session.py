"""What the benchmarks of one run share: the contenders, their programs, the lab and the table."""

import contextlib
import os
import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from lab.cluster import Lab, obstacle
from support import imb
from support.compiler import Compiler
from support.paths import BUILD, INTEL_MPI
from support.process import Word, run

SOURCES = Path(__file__).with_name("programs")
TIMEOUT_SECONDS = 600
INTEL_FABRICS = {
    "shm": {"I_MPI_FABRICS": "shm"},
    "tcp": {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"},
}

Measure = Callable[[], float]


class Unavailable(Exception):
    """The machine lacks something that a benchmark needs."""


class RailMpi:
    name = "RailMPI"

    def __init__(self, folder: Path) -> None:
        self._compiler = Compiler(folder)

    def program(self, name: str) -> Path:
        return self._compiler(SOURCES / f"{name}.c", flags=("-O2", "-rdynamic"))

    def run(self, *arguments: Word, transport: str = "shm", cpus: str | None = None) -> str:
        command: list[Word] = [BUILD / "bin/mpiexec", "--transport", transport, *arguments]
        return run(_confined(command, cpus), timeout=TIMEOUT_SECONDS).stdout


class IntelMpi:
    name = "Intel MPI"

    def __init__(self, folder: Path) -> None:
        if not imb.PROGRAM.exists():
            raise Unavailable(imb.ABSENT)
        self._folder = folder

    @cache
    def program(self, name: str) -> Path:
        # Intel's runtime has MPICH's ABI and no header.
        headers = run(["pkg-config", "--cflags", "mpich"]).stdout.split()
        program, libraries = self._folder / f"intel-{name}", INTEL_MPI / "lib"
        linking = f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lmpi"
        run(["cc", "-O2", *headers, SOURCES / f"{name}.c", *linking, "-o", program])
        return program

    def run(self, *arguments: Word, transport: str = "shm", cpus: str | None = None) -> str:
        environment = {
            "PATH": f"{INTEL_MPI}/bin:{os.environ['PATH']}",
            "I_MPI_ROOT": str(INTEL_MPI),
            "FI_PROVIDER_PATH": f"{INTEL_MPI}/lib",
            "LD_LIBRARY_PATH": f"{INTEL_MPI}/lib",
            **INTEL_FABRICS[transport],
        }
        on_loopback = "-hosts", "localhost", "-iface", "lo"
        command: list[Word] = [INTEL_MPI / "bin/mpiexec", *on_loopback, *arguments]
        return run(_confined(command, cpus), timeout=TIMEOUT_SECONDS, env=environment).stdout


Mpi = RailMpi | IntelMpi


def inside_tool(name: str) -> Path:
    """Builds one of the programs of CMakeLists.txt."""
    run(["cmake", "--build", BUILD, "--target", name], timeout=TIMEOUT_SECONDS)
    return BUILD / "bench" / name


def _confined(command: Sequence[Word], cpus: str | None) -> Sequence[Word]:
    return command if cpus is None else ["taskset", "--cpu-list", cpus, *command]


class Session(contextlib.ExitStack):
    def __init__(self, rounds: int) -> None:
        super().__init__()
        self.rounds = rounds
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.railmpi = RailMpi(self.folder)

    @cached_property
    def intel(self) -> IntelMpi:
        return IntelMpi(self.folder)

    @cached_property
    def lab(self) -> Lab:
        if reason := obstacle():
            raise Unavailable(reason)
        return self.enter_context(Lab.start())

    @cached_property
    def railmpi_in_lab(self) -> RailMpi:
        """For its programs, which the guests can see."""
        return RailMpi(self.lab.share)

    def compare(self, case: str, unit: str, contenders: Mapping[str, Measure]) -> None:
        """Measures in turns, so that a change in the machine's load falls on all alike."""
        samples: dict[str, list[float]] = {name: [] for name in contenders}
        for turn in range(self.rounds):
            for name in list(contenders)[:: -1 if turn % 2 else 1]:
                samples[name].append(contenders[name]())
        show(case, unit, samples)

    def against_intel(self, case: str, unit: str, measure: Callable[[Mpi], float]) -> None:
        ours, theirs = self.railmpi, self.intel
        contenders = {ours.name: lambda: measure(ours), theirs.name: lambda: measure(theirs)}
        self.compare(case, unit, contenders)


def brief(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 1000 else f"{figure:.4g}"


def show(case: str, unit: str, samples: Mapping[str, Sequence[float]]) -> None:
    """One line: each median with its range, and the first median divided by the second."""
    line = f"  {case:20}"
    medians = [statistics.median(figures) for figures in samples.values()]
    for (name, figures), median in zip(samples.items(), medians):
        spread = f" ({brief(min(figures))} to {brief(max(figures))})" if len(figures) > 1 else ""
        line += f"{name} {brief(median)} {unit}{spread} ".ljust(44)
    if len(medians) == 2:
        line += f"ratio {medians[0] / medians[1]:.3g}"
    print(line.rstrip(), flush=True)

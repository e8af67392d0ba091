"""RailMPI and its four peers: how each compiles a program and starts a job."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from support.paths import BUILD, INTEL_MPI, MPICH5, MVAPICH, OPEN_MPI5
from support.process import Word, run

SOURCES = Path(__file__).with_name("programs")
TIMEOUT_SECONDS = 600

# "shm" and "tcp" give each rank a core, "crowded" has two CPUs in all, and "default" asks nothing.
Placement = Literal["shm", "tcp", "crowded", "default"]


@dataclass(frozen=True)
class Library:
    name: str
    prefix: Path
    # What its mpiexec is told for every job, and for each placement in which it takes part.
    options: str
    placements: Mapping[Placement, str]
    environment: Mapping[str, str] = field(default_factory=dict)

    def installed(self) -> bool:
        return (self.prefix / "bin/mpiexec").exists()

    def compiler(self, words: Sequence[Word], fortran: bool) -> list[Word]:
        return [self.prefix / "bin" / ("mpifort" if fortran else "mpicc"), *words]


@dataclass(frozen=True)
class Peer(Library):
    """One of conda-forge's builds, whose wrappers would need conda's compilers."""

    fortran_libraries: Sequence[str] = ("-lmpifort",)
    headers_from: Path | None = None

    def installed(self) -> bool:
        return super().installed() and self._headers().exists()

    def compiler(self, words: Sequence[Word], fortran: bool) -> list[Word]:
        libraries = self.prefix / "lib"
        linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
        if fortran:
            words = ["-fallow-argument-mismatch", *words, *self.fortran_libraries]
        return ["gfortran" if fortran else "cc", f"-I{self._headers()}", *linking, *words, "-lmpi"]

    def _headers(self) -> Path:
        return (self.headers_from or self.prefix) / "include"


_HYDRA_ON_LOOPBACK = "-hosts localhost -iface lo"

RAILMPI = Library(
    "RailMPI", BUILD, "", {"shm": "", "tcp": "--transport tcp", "crowded": "", "default": ""}
)
# MPICH and MVAPICH never yield, so each step of a crowded job would cost them a time slice.
MPICH = Peer("MPICH", MPICH5, _HYDRA_ON_LOOPBACK, {
    "shm": "-bind-to core",
    "tcp": "-bind-to core -genv MPIR_CVAR_NOLOCAL 1 -genv UCX_TLS tcp,self "
           "-genv UCX_NET_DEVICES lo",
    "default": "",
})
OPEN_MPI = Peer(
    "Open MPI", OPEN_MPI5, "--allow-run-as-root --oversubscribe", {
        "shm": "--bind-to core",
        "tcp": "--bind-to core --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo",
        # It would choose these itself if the machine had only the job's two CPUs.
        "crowded": "--bind-to none --mca mpi_yield_when_idle 1",
        "default": "",
    },
    fortran_libraries=("-lmpi_usempif08", "-lmpi_mpifh"),
)
# Its TCP path does not start on loopback.
MVAPICH_4 = Peer("MVAPICH", MVAPICH, _HYDRA_ON_LOOPBACK, {"shm": "-bind-to core", "default": ""})
_INTEL_SHM = "-genv I_MPI_FABRICS shm"
INTEL = Peer(
    "Intel MPI", INTEL_MPI, _HYDRA_ON_LOOPBACK, {
        "shm": _INTEL_SHM,
        "tcp": "-genv I_MPI_FABRICS ofi -genv I_MPI_SHM off -genv I_MPI_COLL_INTRANODE pt2pt "
               "-genv FI_PROVIDER tcp -genv FI_TCP_IFACE lo",
        "crowded": _INTEL_SHM,
        "default": _INTEL_SHM,
    },
    environment={
        "I_MPI_ROOT": str(INTEL_MPI),
        "FI_PROVIDER_PATH": f"{INTEL_MPI}/lib",
        "LD_LIBRARY_PATH": f"{INTEL_MPI}/lib",
    },
    # Intel's runtime has MPICH's ABI and no headers.
    headers_from=MPICH5,
)
PEERS = MPICH, OPEN_MPI, MVAPICH_4, INTEL


class Mpi:
    """A library at work in a folder, where it builds each program once and runs its jobs."""

    def __init__(self, library: Library, folder: Path) -> None:
        self.library, self.name = library, library.name
        self._folder = folder
        self._programs: dict[tuple[Word, ...], Path] = {}

    def build(self, sources: Sequence[Path], *flags: str) -> Path:
        words: tuple[Word, ...] = ("-O2", *flags, *sources, "-lm")
        if words not in self._programs:
            own = self._folder / f"{self.library.prefix.name}-{len(self._programs)}"
            own.mkdir(exist_ok=True)
            program = own / sources[0].stem
            command = self.library.compiler(words, fortran=sources[0].suffix == ".F90")
            # A Fortran compiler leaves its modules where it runs.
            run([*command, "-o", program], timeout=TIMEOUT_SECONDS, cwd=own)
            self._programs[words] = program
        return self._programs[words]

    def program(self, name: str) -> Path:
        return self.build([SOURCES / f"{name}.c"], "-rdynamic")

    def run(
        self,
        *arguments: Word,
        placement: Placement = "default",
        cpus: int | None = None,
        env: Mapping[str, str] | None = None,
    ) -> str:
        library, programs = self.library, self.library.prefix / "bin"
        options = f"{library.options} {library.placements[placement]}".split()
        command: list[Word] = [programs / "mpiexec", *options, *arguments]
        if cpus := 2 if placement == "crowded" else cpus:
            first = sorted(os.sched_getaffinity(0))[:cpus]
            command = ["taskset", "--cpu-list", ",".join(map(str, first)), *command]
        env = {"PATH": f"{programs}:{os.environ['PATH']}", **library.environment, **(env or {})}
        return run(command, timeout=TIMEOUT_SECONDS, env=env, cwd=self._folder).stdout

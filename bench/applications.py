"""Debian's binaries, which are built for Open MPI, on RailMPI and on Open MPI itself."""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from bench.libraries import TIMEOUT_SECONDS
from bench.session import Session, Unavailable
from support.paths import BUILD, ROOT
from support.process import Word, run

HPCC, LAMMPS = Path("/usr/bin/hpcc"), Path("/usr/bin/lmp")
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
LAUNCHERS: dict[str, Sequence[Word]] = {
    "RailMPI": [BUILD / "bin/mpiexec"],
    "Open MPI": ["mpiexec.openmpi", "--allow-run-as-root", "--oversubscribe"],
}


def applications(session: Session) -> None:
    """the whole run of hpcc, and LAMMPS's loop over 4,000 atoms, on shared memory"""
    if not (HPCC.exists() and LAMMPS.exists()):
        raise Unavailable("hpcc and lammps are not installed")

    def start(launcher: Sequence[Word], ranks: int, *words: Word) -> str:
        command = [*launcher, "-n", ranks, *words]
        environment = {"OMP_NUM_THREADS": "1"}
        return run(command, timeout=TIMEOUT_SECONDS, cwd=session.folder, env=environment).stdout

    def hpcc(launcher: Sequence[Word], ranks: int) -> float:
        text = re.sub(r"\d+( +Ps)", r"1\1", HPCC_INPUT.read_text())
        (session.folder / "hpccinf.txt").write_text(re.sub(r"\d+( +Qs)", rf"{ranks}\1", text))
        begin = time.perf_counter()
        start(launcher, ranks, HPCC)
        return time.perf_counter() - begin

    def lammps(launcher: Sequence[Word], ranks: int) -> float:
        script = (ROOT / "tests/binaries/melt.lammps").read_text()
        larger = script.replace("0 6 0 6 0 6", "0 10 0 10 0 10").replace("run 40", "run 1000")
        (session.folder / "melt").write_text(larger)
        output = start(launcher, ranks, LAMMPS, "-log", "none", "-in", "melt")
        return float(re.findall(r"Loop time of (\S+)", output)[0])

    measures: dict[str, Callable[[Sequence[Word], int], float]] = {"hpcc": hpcc, "LAMMPS": lammps}
    for case, measure in measures.items():
        for ranks in 2, 8:
            contenders = {name: partial(measure, words, ranks) for name, words in LAUNCHERS.items()}
            session.compare(f"{case}, {ranks} ranks", "s", contenders)

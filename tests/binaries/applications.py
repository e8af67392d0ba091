"""Debian's applications on small inputs. Each check returns the results that hold no timing.

`run(*words)` starts a job of four ranks with any launcher, and returns its result.
"""

import re
import shutil
from pathlib import Path

from binaries.programs import Run
from support.needs import installed

HERE = Path(__file__).parent
HPCC_RESULTS = (
    "CommWorldProcs", "HPL_RnormI", "HPL_Xnorm1", "HPL_XnormI", "PTRANS_residual",
    "MPIRandomAccess_Errors", "MPIRandomAccess_LCG_Errors", "MPIFFT_maxErr",
)


def check_hpcc(run: Run, folder: Path) -> dict[str, str]:
    example = installed("share/doc/hpcc/examples/_hpccinf.txt", "hpcc").read_text()
    small = re.sub(r"\d+( +NBs)", r"16\1", re.sub(r"\d+( +Ns)", r"100\1", example))
    (folder / "hpccinf.txt").write_text(small)
    (folder / "hpccoutf.txt").unlink(missing_ok=True)
    run("-wdir", folder, installed("bin/hpcc", "hpcc"))
    output = (folder / "hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE))
    assert summary["Success"] == "1" and summary["CommWorldProcs"] == "4", output
    assert "PASSED" in output and "FAILED" not in output, output
    return {name: summary[name] for name in HPCC_RESULTS}


def check_lammps(run: Run, folder: Path) -> list[list[float]]:
    """Returns the step, temperature, energy and pressure at every tenth step."""
    script = shutil.copy(HERE / "melt.lammps", folder)
    output = run(installed("bin/lmp", "lammps"), "-log", "none", "-in", script).stdout
    assert "on 4 procs for 40 steps with 864 atoms" in output, output
    lines = re.findall(r"^ +\d+(?: +-?\d+\.\d+){3} *$", output, re.MULTILINE)
    rows = [[float(word) for word in line.split()] for line in lines]
    energies = [row[2] for row in rows]
    assert len(rows) == 5 and max(energies) - min(energies) < 0.02, output
    return rows


def check_scalapack(run: Run, folder: Path, build: str) -> list[str]:
    """Solves by LU on a grid of two by two, and returns each case with its residuals."""
    tests = installed(f"lib/*/scalapack/{build}-tests", "scalapack-mpi-test")
    shutil.copy(HERE / "LU.dat", folder)
    output = run("-wdir", folder, tests / "xdlu").stdout
    assert re.search(r"^ +2 tests completed and passed residual checks", output, re.M), output
    assert re.search(r"^ +0 tests completed and failed", output, re.M), output
    # The three columns before the verdict are times and a rate.
    rows = [line.split() for line in output.splitlines() if line.startswith("WALL")]
    return [" ".join(row[:8] + row[-1:]) for row in rows]


def check_mpi4py(run: Run) -> str:
    installed("lib/python3/dist-packages/mpi4py", "python3-mpi4py")
    return run("/usr/bin/python3", HERE / "tour.mpi4py").stdout

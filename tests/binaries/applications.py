"""Packaged applications on small inputs. Each check returns the results that hold no timing.

`run(*words)` starts a job of four ranks with any launcher, and returns its result.
"""

import re
import shutil
from pathlib import Path

from binaries.programs import Run
from support.needs import installed, unavailable
from support.paths import NETCDF4, PETSC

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


def check_cp2k(run: Run, folder: Path) -> list[float]:
    """Returns the energy, and the numbers in the file of the density."""
    cube = folder / "density.cube"
    cube.unlink(missing_ok=True)
    program = "env", "OMP_NUM_THREADS=1", installed("bin/cp2k.psmp", "cp2k")
    output = run("-wdir", folder, *program, "-i", HERE / "hydrogen.cp2k").stdout
    assert re.search(r"message passing processes +4$", output, re.M), output
    energy = re.findall(r"^ ENERGY\| Total.* (\S+)$", output, re.M)
    density = cube.read_text().split("\n", 2)[2].split()
    assert len(energy) == 1 and len(density) > 500, output
    return [float(number) for number in energy + density]


def check_h5py(run: Run, folder: Path) -> str:
    installed("lib/python3/dist-packages/h5py/_debian_h5py_mpi", "python3-h5py-mpi")
    return run("/usr/bin/python3", HERE / "table.h5py", folder / "table.h5").stdout


def python_of(environment: Path) -> Path:
    if not environment.exists():
        unavailable(f"{environment} is missing: ./dev test --all installs it with micromamba")
    return environment / "bin/python"


def check_netcdf4(run: Run, folder: Path) -> str:
    return run(python_of(NETCDF4), HERE / "table.netcdf4", folder / "table.nc").stdout


def check_petsc(run: Run) -> str:
    return run(python_of(PETSC), HERE / "solve.petsc4py").stdout

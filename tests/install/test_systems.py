"""RailMPI builds without a warning for other systems, and passes MPI's tests there."""

import re
import shutil

import pytest

from install.systems import RHEL8_SYSROOT, SYSTEMS
from mpi.programs import PROGRAMS
from support.needs import unavailable
from support.paths import ROOT
from support.process import run


@pytest.fixture(scope="module", params=SYSTEMS, ids=lambda system: system.name)
def system(request):
    system = request.param
    if not (shutil.which(system.cxx) and system.libraries.exists()):
        unavailable(f"./dev test --all installs {system.cxx} and its libraries")
    if run([*system.runner, "true"], check=False).returncode != 0:
        unavailable("running Arm programs takes qemu-user-static, user namespaces and Linux 6.7")
    system.build()
    return system


def run_on(system, program, *arguments):
    return run([*system.runner, system.folder / "bin" / program, *arguments], timeout=300)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_program(system, program, tmp_path):
    system.compile(program.source, tmp_path / program.name)
    job = run_on(system, "mpiexec", "-n", program.ranks[0], tmp_path / program.name)
    assert (job.stdout, job.stderr) == ("", "")


@pytest.mark.parametrize("abi", ["standard", "mpich", "openmpi"])
def test_each_abi_over_tcp(system, abi, tmp_path):
    system.compile(ROOT / "examples/heat.c", tmp_path / "heat", f"-mpi-abi={abi}")
    job = run_on(system, "mpiexec", "-n", 3, "--transport", "tcp", tmp_path / "heat", 64, 5)
    assert "(correct)" in job.stdout


@pytest.mark.parametrize("source", ["modern.F90", "buffers.F90"])
def test_fortran(system, source, tmp_path):
    system.compile(ROOT / "tests/fortran" / source, tmp_path / "program", "-DMPI_4")
    job = run_on(system, "mpiexec", "-n", 2, tmp_path / "program")
    assert (job.stdout, job.stderr) == ("", "")


def test_the_tool_finds_its_settings(system):
    settings = run_on(system, "railmpi", "info", "--settings").stdout
    assert f"{system.folder}/etc/railmpi.conf" in settings


def test_the_library_needs_only_the_c_runtime(system):
    dynamic = run(["readelf", "--dynamic", system.folder / "lib/libmpi_abi.so.1"]).stdout
    needed = set(re.findall(r"Shared library: \[(?:lib)?(\w+)", dynamic))
    if system.name == "newest-gcc":
        # conda-forge has no archive of this release.
        needed.remove("sodium")
    assert "c" in needed and needed <= {"c", "m", "dl", "pthread", "rt", "gcc_s", "ld"}


@pytest.mark.parametrize("system", SYSTEMS[:1], ids=lambda system: system.name, indirect=True)
def test_ranks_run_on_the_libc_of_rhel_8(system, tmp_path):
    system.compile(ROOT / "examples/heat.c", tmp_path / "heat")
    job = run_on(system, "mpiexec", "-n", 1, "-x", "LD_DEBUG=libs", tmp_path / "heat", 16, 1)
    assert set(re.findall(r"calling init: (.*)/libc\.so", job.stderr)) == {f"{RHEL8_SYSROOT}/lib64"}


@pytest.mark.parametrize("system", SYSTEMS[-1:], ids=lambda system: system.name, indirect=True)
def test_reductions_use_neon(system):
    library = system.folder / "src/datatype/librailmpi_datatype.a"
    code = run(["aarch64-linux-gnu-objdump", "--disassemble", "--demangle", library]).stdout
    kernels = re.findall(r"^\w+ <[^\n]*::N_NEON\w*::combine<[^\n]*Sum, double>.*?\n\n", code,
                         re.MULTILINE | re.DOTALL)
    assert kernels and re.search(r"fadd\s+v\d+\.2d", kernels[0])

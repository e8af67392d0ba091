"""The fixtures and hooks of the whole test suite; docs/testing.md describes them."""

import os

import pytest

from support import googletest, isolation, paths, process
from support.compiler import Compiler
from support.needs import unavailable

pytest.register_assert_rewrite("binaries.applications", "binaries.programs")


def pytest_configure(config):
    # The settings of whoever runs the tests must not change their outcome.
    for name in list(os.environ):
        if name.startswith(("RAILMPI_", "UCX_", "OMPI_MCA_", "SLURM_", "PMI_", "PMIX_")):
            del os.environ[name]
    os.environ["RAILMPI_SYSTEM_CONFIG"] = os.environ["XDG_CONFIG_HOME"] = os.devnull
    isolation.keep_only_loopback()


def pytest_collect_file(file_path, parent):
    if file_path.name == "CMakeLists.txt":
        return googletest.Suite.from_parent(parent, path=file_path)
    return None


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.collectonly or config.option.help:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    passed, failed = count("passed", "xpassed"), count("failed", "error")
    reporter.write_line(f"{passed} passed, {failed} failed, {count('skipped', 'xfailed')} skipped")


@pytest.fixture(scope="session")
def build():
    """The build folder under test."""
    return paths.BUILD


@pytest.fixture(scope="session")
def mpiexec(build):
    """mpiexec(*args, timeout=60, env=None, input=None, check=True, cwd=None) runs a job."""
    return lambda *args, **options: process.run([build / "bin/mpiexec", *args], **options)


@pytest.fixture(scope="session")
def compile_mpi(tmp_path_factory):
    """compile_mpi(source, abi="standard", "mpich" or "openmpi", flags=()) returns the program."""
    return Compiler(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="session")
def probe(build):
    program = build / "tests/launcher/bootstrap_probe"
    if not program.exists():
        unavailable(f"{program} is not built: run ./dev test")
    return program


@pytest.fixture(scope="session")
def misbehave(compile_mpi):
    return compile_mpi(paths.ROOT / "tests/launcher/programs/misbehave.c")

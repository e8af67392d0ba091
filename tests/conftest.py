"""The fixtures and hooks of the whole test suite; docs/testing.md describes them."""

import os

import pytest

from mpi.openmpi_header import flags_for_newer_calls
from support import googletest, isolation, paths, process
from support.compiler import Compiler
from support.needs import unavailable

pytest.register_assert_rewrite("binaries.applications", "binaries.programs")

# Every test in these is slow, unless it is marked "smoke".
SLOW_FOLDERS = "binaries", "fuzz", "infiniband", "install", "lab", "pmi"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests marked slow")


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


def pytest_itemcollected(item):
    folder = item.path.relative_to(paths.ROOT / "tests").parts[0]
    if folder in SLOW_FOLDERS and not item.get_closest_marker("smoke"):
        item.add_marker("slow")


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.collectonly or config.option.help:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)

    if config.option.quick and count("deselected"):
        reporter.write_line("./dev test --all runs the slow tests too")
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
def newer_calls(tmp_path_factory):
    """The flags that add later versions' calls to Open MPI's header."""
    return flags_for_newer_calls(tmp_path_factory.mktemp("openmpi"))


@pytest.fixture(scope="session")
def probe(build):
    program = build / "tests/launcher/bootstrap_probe"
    if not program.exists():
        unavailable(f"{program} is not built: run ./dev test")
    return program


@pytest.fixture(scope="session")
def misbehave(compile_mpi):
    return compile_mpi(paths.ROOT / "tests/launcher/programs/misbehave.c")

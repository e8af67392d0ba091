"""The lab's fixtures. The guests are shared, so a test undoes what it changes in them."""

import pytest

from lab.cluster import Lab, obstacle
from support.compiler import Compiler
from support.needs import unavailable


def pytest_itemcollected(item):
    if "lab" in item.fixturenames:
        item.add_marker("lab")


@pytest.fixture(scope="session")
def lab():
    if reason := obstacle():
        unavailable(reason)
    with Lab.start() as running:
        yield running


@pytest.fixture(scope="session")
def compile_for_lab(lab):
    """Like compile_mpi, into a folder that the guests see."""
    return Compiler(lab.share)

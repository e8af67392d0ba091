"""The lab's fixtures. The guests are shared, so a test undoes what it changes in them."""

import uuid
from pathlib import Path

import pytest

from lab.cluster import Lab, obstacle
from support.compiler import Compiler
from support.needs import unavailable
from support.report import Report


def pytest_itemcollected(item):
    if "lab" in item.fixturenames:
        item.add_marker("lab")


def pytest_collection_modifyitems(items):
    places = [place for place, item in enumerate(items) if item.get_closest_marker("lab")]
    in_order = sorted(
        (items[place] for place in places), key=lambda item: not item.get_closest_marker("early")
    )
    for place, item in zip(places, in_order):
        items[place] = item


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


@pytest.fixture(scope="session")
def probe(compile_for_lab):
    return compile_for_lab(Path(__file__).with_name("probe.c"), flags=("-O2",))


@pytest.fixture
def report(lab):
    """A file for --report-file that the guests' user can write."""
    return Report(lab.share / f"{uuid.uuid4()}.json")

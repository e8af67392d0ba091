"""The path look-ups of a cold all-to-all, against an administrator that drops queries."""

import json

import pytest

from support.process import run


def storm(build, *arguments):
    lines = run([build / "tests/bin/path_storm", *arguments], timeout=300).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    "hosts, ranks, rate, simulated",
    [(200, 16, 5000, 200), (200, 2, 500, 50), (200, 2, 20000, 50), (2000, 16, 20000, 2)],
)
def test_each_host_asks_about_once_for_each_other(build, hosts, ranks, rate, simulated):
    cold, warm = storm(build, hosts, ranks, rate, simulated)
    pairs = hosts * (hosts - 1)
    assert cold["right_paths"] == warm["right_paths"] == pairs * ranks
    assert cold["dropped"] > 0
    assert pairs <= cold["queries"] <= 1.1 * pairs
    assert warm["queries"] == 0
    # Sixteen ranks that each asked once would need sixteen times pairs / rate.
    assert cold["seconds"] < 4 * pairs / rate


def test_ranks_that_ask_alone_take_many_times_as_long(build):
    (alone,) = storm(build, 200, 16, 5000, 10, "--uncached")
    cold, _ = storm(build, 200, 16, 5000, 10)
    assert alone["right_paths"] == cold["right_paths"]
    assert alone["queries"] > 14 * cold["queries"] and alone["seconds"] > 8 * cold["seconds"]

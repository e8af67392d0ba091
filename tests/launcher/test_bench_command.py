"""`railmpi bench` gives figures of the right shape. How good they are is no test's business."""

import json
from xml.etree import ElementTree

import pytest

from support.process import run

TESTS = ["latency", "bandwidth", "rate", "barrier", "bcast", "allreduce", "alltoall"]
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def bench(build):
    return lambda *arguments, **more: run([build / "bin/railmpi", "bench", *arguments], **more)


def test_json_and_the_plot_have_every_test_and_size(bench, tmp_path):
    plot = tmp_path / "plot.svg"
    result = bench("--host", "a:2,b", "--max-size", "100", "--json", "--svg", plot)
    found = json.loads(result.stdout)
    assert (found["format"], found["ranks"], found["pair"]) == (1, 3, ["a", "b"])
    assert found["bytes"]["tcp"] > 0 and list(found["tests"]) == TESTS
    for name, test in found["tests"].items():
        sizes = {"rate": [8], "barrier": [0]}.get(name, [8, 32, 100])
        assert [point["bytes"] for point in test["points"]] == sizes
        assert all(point["value"] > 0 for point in test["points"])
    drawing = ElementTree.parse(plot)
    assert len(drawing.findall(f".//{SVG}polyline")) == 5
    assert len(drawing.findall(f".//{SVG}circle")) == 15


def test_the_table_has_the_tests_and_transport_that_were_asked_for(bench):
    arguments = "--ranks", 2, "--transport", "tcp", "--max-size", 32, "rate", "latency"
    title, names, units, *rows = bench(*arguments).stdout.splitlines()
    assert title.startswith("2 ranks on 1 host, over tcp")
    assert (names.split(), units.split()) == (["size", "latency", "rate"], ["us", "messages/s"])
    assert [row.split()[0] for row in rows] == ["8", "32"] and rows[1].endswith("-")


@pytest.mark.parametrize("arguments, status, words", [
    (["speed"], 2, "there is no test 'speed'"),
    (["--ranks", 1], 2, "--ranks must be at least 2"),
    (["--max-size", "2G"], 2, "from 8 to 1G"),
    (["--svg", "/nowhere/plot"], 2, "cannot write the plot to '/nowhere/plot'"),
    (["--host", "a,down"], 1, "cannot start on host down"),
])
def test_what_cannot_run_gives_one_line(bench, arguments, status, words):
    result = bench(*arguments, check=False)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert words in result.stderr

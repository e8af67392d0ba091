"""A short, seeded run of each target. `./dev fuzz` goes on for longer."""

import pytest

from fuzz import PROGRAM, TARGETS, command
from support.needs import unavailable
from support.process import run

RUNS = 8000


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks_a_promise(target, tmp_path):
    if not PROGRAM.exists():
        unavailable(f"{PROGRAM} is not built, which takes clang")
    result = run(command(target, tmp_path / target, "-seed=1", f"-runs={RUNS}"), timeout=300)
    assert f"Done {RUNS} runs" in result.stderr
    assert len(list((tmp_path / target).iterdir())) > 8, "it found hardly any new behaviour"

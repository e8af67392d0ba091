"""The collectives by hosts. A stand-in for ssh makes this host pass for several."""

from pathlib import Path

import pytest

from support.paths import ROOT

PROGRAMS = [
    "collectives/collective_movement",
    "collectives/collective_reductions",
    "collectives/collective_requests",
    "collectives/busy_communicators",
    "comm/new_communicators",
]
LAYOUTS = {"in-blocks": ["-n", 5, "--host", "a:3,b:2"], "in-turn": ["-n", 4, "--host", "a,b"]}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_across_hosts(mpiexec, compile_mpi, name, layout):
    program = compile_mpi(Path(__file__).parent / f"{name}.c")
    settings = {"RAILMPI_SSH": f"'{ROOT / 'tests/launcher/programs/ssh'}'"}
    job = mpiexec(*LAYOUTS[layout], program, env=settings)
    assert (job.stdout, job.stderr) == ("", "")

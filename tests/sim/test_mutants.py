"""The soak's checks can fail: each safeguard in turn is taken out of a copy of the simulator."""

import json
import shlex

import pytest

from support.needs import unavailable
from support.paths import ROOT
from support.process import run

pytestmark = pytest.mark.slow

# The file, the text, what replaces it, and what the soak must then say.
MUTANTS = {
    "duplicate suppression": (
        "src/engine/rails/channel_receive.cpp",
        "if (ahead < 0 || early_frames_[ahead]) return false;",
        "if (ahead < 0 || early_frames_[ahead]) return true;",
        ("is false", "a peer named", "a peer claimed", "time ran out"),
    ),
    "fencing": (
        "src/transport/verbs/rc/data_path.cpp",
        "if (connection->flushed() || now >= broken.latest) {",
        "if (true) {",
        ("a late read wrote", "has_pattern"),
    ),
    "the order of datagrams": (
        "src/transport/verbs/ud/ud_connection.cpp",
        "serial_distance(sequence, expected_); ahead != 0) {",
        "serial_distance(sequence, expected_); ahead < 0) {",
        ("is false", "a peer", "came before", "unknown kind", "time ran out", "never sent"),
    ),
    "eviction before promotion": (
        "src/transport/verbs/connect/quota.cpp",
        "  evict_one();\n  return false;",
        "  evict_one();\n  return connector_.is_evicting();",
        ("more queue pairs than the limit",),
    ),
    "holding slots": (
        "src/engine/rails/channel_receive.cpp",
        "if (!holding_) release_slots();",
        "release_slots();",
        ("memory was reused", "acknowledged but never sent", "cut short"),
    ),
}
# These are for the MPI soak, and for an adapter that dies at the worst moment.
WINDOW_TESTS = "MpiSoak.Every*:AdapterAccess.APutIsNotLost*"
WINDOW_MUTANTS = {
    "the account of what has landed": (
        "src/transport/verbs/rc/accessor.cpp",
        "piece.operation != &write || taken <= piece.first_packet",
        "true",
        ("landed 2 times",),
    ),
    "the read after writes": (
        "src/transport/verbs/rc/accessor.cpp",
        "if (is_read) complete_acknowledged();",
        "complete_acknowledged();",
        ("is false", "landed 0 times"),
    ),
}


def compiler_for(build, source):
    """The build's own command for that layer, without its input and output."""
    folder = "/".join(source.split("/")[:2])
    entries = json.loads((build / "compile_commands.json").read_text())
    command = next(entry["command"] for entry in entries if f"/{folder}/" in entry["file"])
    return shlex.split(command.partition(" -o ")[0])


@pytest.mark.parametrize("name", MUTANTS | WINDOW_MUTANTS)
def test_the_soak_fails_without(name, build, tmp_path):
    source, safeguard, replacement, symptoms = (MUTANTS | WINDOW_MUTANTS)[name]
    if not (build / "tests/bin/sim").exists():
        unavailable("the simulator is not built: run ./dev test")
    text = (ROOT / source).read_text()
    assert text.count(safeguard) == 1
    mutant, compiled, program = (tmp_path / file for file in ("mutant.cpp", "mutant.o", "sim"))
    mutant.write_text(text.replace(safeguard, replacement))
    run([*compiler_for(build, source), "-O0", "-w", "-c", mutant, "-o", compiled], timeout=300)

    # The linker keeps the first definition that it meets.
    link = run(["ninja", "-C", build, "-t", "commands", "-s", "tests/bin/sim"]).stdout.strip()
    first = f"-Wl,--allow-multiple-definition {shlex.quote(str(compiled))}"
    link = link.replace("-Wl,--gc-sections", f"-Wl,--gc-sections {first}")
    link = link.replace("-o tests/bin/sim", f"-o {shlex.quote(str(program))}")
    assert str(program) in link and first in link
    run(["sh", "-c", f"cd {shlex.quote(str(build))} && {link}"], timeout=300)

    soak = WINDOW_TESTS if name in WINDOW_MUTANTS else "Soak.NothingIs*"
    result = run([program, f"--gtest_filter={soak}"], check=False, timeout=300)
    assert "replay with RAILMPI_TEST_SEED=" in result.stdout
    assert any(symptom in result.stdout for symptom in symptoms), result.stdout
